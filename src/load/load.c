#include "load/load.h"

#include <sys/stat.h>

#include "base/text.h"
#include "clr/schemas.h"
#include "load/declared_frames.h"
#include "load/import.h"
#include "load/input.h"
#include "nettrace/format.h"
#include "nettrace/reader.h"
#include "symbols/images.h"
#include "trace/builtin_events.h"

#define MAX_ADDRESS_BYTES (69 * MIB)

/* How the loader treats an event in the file. */
enum role {
	UNDECIDED,
	EVENT,
	BUILTIN,
	SAMPLE,
	DECLARATION,
	SAMPLE_PERIOD,
	CSWITCH,
	THREAD_SAMPLE,
	DERIVED
};

struct loader {
	const struct load_params *params;
	const struct input *input;
	struct declared_frames frames;
	/*
	 * True once the file has shown context switches, or CPU samples. The writer derives cswitch
	 * and ThreadSample events from those, so the loader then drops the derived events.
	 */
	bool has_switches, has_samples;
	VEC(uint8_t) roles; /* by schema index */
	uint64_t sample_period, last_time;
	struct buf payload;
};

static struct error *on_header(void *context, const struct nettrace_header *header)
{
	struct loader *l = context;
	struct sink *sink = l->params->sink;

	if (header->dntrace_format > FORMAT_VERSION)
		return error_remedy(error_new("it is in format %u, and this dntrace reads up to %d",
					      header->dntrace_format, FORMAT_VERSION),
				    "use a newer dntrace");

	l->last_time = header->info.start;
	return sink->begin ? sink->begin(sink, &header->info) : NULL;
}

static enum role role_of(const struct schema *schema)
{
	if (declared_frames_takes(schema))
		return DECLARATION;
	if (strcmp(schema->provider, SYSTEM_PROVIDER) == 0)
		return DERIVED;
	if (strcmp(schema->provider, EVENTS_PROVIDER) == 0)
		return strcmp(schema->name, "cpu") == 0 ? SAMPLE : CSWITCH;
	if (is_runtime_sample(schema))
		return THREAD_SAMPLE;
	if (strcmp(schema->provider, DNTRACE_PROVIDER) != 0)
		return EVENT;
	if (schema->id == FILE_EVENT_SAMPLE_PERIOD)
		return SAMPLE_PERIOD;
	/* A target is free to call its EventSource "Dntrace" as well. */
	return schema->id && schema->id < BUILTIN_COUNT &&
			       strcmp(schema->name, builtin_schema(schema->id)->name) == 0 ?
		       BUILTIN :
		       EVENT;
}

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct loader *l = context;
	struct record *record = &event->record;
	struct cursor payload = record_payload(record);
	uint8_t *role = vec_slot(&l->roles, record->schema->index);

	size_t limit = nettrace_grown_limit(MAX_ADDRESS_BYTES, l->input->offset);
	if (declared_frames_size(&l->frames) > limit)
		return error_new("it has over %zu MiB of different addresses", limit / MIB);
	*role = *role ?: role_of(record->schema);
	switch (*role) {
	case DECLARATION:
		declared_frames_add(&l->frames, record);
		return NULL;
	case SAMPLE_PERIOD:
		l->sample_period = cursor_varint(&payload);
		return NULL;
	case DERIVED:
		return NULL;
	case CSWITCH:
	case THREAD_SAMPLE:
		if (l->has_switches || (*role == THREAD_SAMPLE && l->has_samples))
			return NULL;
		break;
	case SAMPLE:
		l->has_samples = true;
		record->schema = builtin_schema(BUILTIN_SAMPLE);
		record->payload = &l->sample_period;
		record->size = sizeof(l->sample_period);
		break;
	case BUILTIN:
		builtin_upgrade(record, &l->payload);
		l->has_switches |= record->schema->builtin == BUILTIN_SWITCH_OUT ||
				   record->schema->builtin == BUILTIN_ALREADY_WAITING;
		break;
	default:
		break;
	}
	if (record->time < l->last_time)
		return error_new("it is corrupt: its events are out of order");
	l->last_time = record->time;
	record->stack = declared_frames_stack(&l->frames, &event->stack);
	return l->params->sink->record(l->params->sink, record);
}

static struct error *emit_notices(struct loader *l)
{
	for (;;) {
		auto_free char *text = tables_next_notice(l->params->tables);
		if (!text)
			return NULL;
		struct record record = builtin_record(BUILTIN_NOTICE, l->last_time, 0, 0,
						      &l->payload, VALUES(TEXT(text)));
		TRY(l->params->sink->record(l->params->sink, &record));
	}
}

static struct error *load_own(const struct load_params *params, struct input *input,
			      struct images *images)
{
	static const struct nettrace_callbacks callbacks = { .header = on_header,
							     .event = on_event };
	struct loader l = { .params = params, .input = input };

	declared_frames_init(&l.frames, params, images);
	struct error *err = input_read(input, &callbacks, &l, NULL) ?: emit_notices(&l);

	declared_frames_deinit(&l.frames);
	vec_free(&l.roles);
	vec_free(&l.payload);
	return err;
}

static struct error *load_imported(const struct load_params *params, struct input *input,
				   struct images *images)
{
	struct import *import = import_new(params, images);
	struct error *err = input_make_rereadable(input)			    ?:
				    input_read(input, &import_names, import, NULL)  ?:
				    input_read(input, &import_events, import, NULL) ?:
				    import_finish(import, input->has_end_marker);

	import_free(import);
	return err;
}

struct error *load_trace(const struct load_params *params, bool *cut)
{
	__attribute__((cleanup(input_close))) struct input input;
	struct images images;

	TRY(input_open(&input, params));
	images_init(&images, &params->tables->frames, params->symbol_directories);
	images.servers = params->symbol_servers;
	struct error *err =
		(input.header.dntrace_format ? load_own : load_imported)(params, &input, &images);
	images_deinit(&images);
	*cut = !input.has_end_marker;
	return err ?: params->sink->flush ? params->sink->flush(params->sink) : NULL;
}

struct error *load_copy(const struct load_params *params, FILE *out, bool *cut)
{
	__attribute__((cleanup(input_close))) struct input input;

	TRY(input_open(&input, params));
	TRY(input_read(&input, NULL, NULL, out));
	*cut = !input.has_end_marker;
	if (*cut)
		fwrite(input.header.version < 6 ? "\1" : "\0\0\0", 1,
		       input.header.version < 6 ? 1 : 4, out);
	return NULL;
}

static struct error *check_first_event(void *context, struct nettrace_event *event)
{
	auto_free char *name = record_text(&event->record, "Name");

	*(bool *)context = strcmp(name, HEAP_SNAPSHOT_SETTING) == 0;
	return error_new("the first event has been seen");
}

bool load_is_heap_snapshot(const char *path)
{
	static const struct nettrace_callbacks callbacks = { .event = check_first_event };
	bool is_snapshot = false;
	struct tables tables;
	struct input input;
	struct stat st;
	const struct load_params params = { .path = path, .tables = &tables };

	if (strcmp(path, "-") == 0 || stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return false;
	tables_init(&tables);
	error_free(input_open(&input, &params) ?:
						 input_read(&input, &callbacks, &is_snapshot, NULL));
	input_close(&input);
	tables_deinit(&tables);
	return is_snapshot;
}
