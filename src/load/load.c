#include "load/load.h"

#include "base/text.h"
#include "clr/schemas.h"
#include "load/import.h"
#include "load/input.h"
#include "nettrace/format.h"
#include "nettrace/reader.h"
#include "symbols/images.h"
#include "trace/builtin_events.h"

#define MAX_ADDRESS_BYTES (69 * MIB)
#define ADDRESS_COST (MAP_ENTRY_COST + 2 * sizeof(uint64_t))
#define RECENT_BITS 14

/* How the loader treats an event in the file. */
enum role {
	UNDECIDED,
	EVENT,
	BUILTIN,
	SAMPLE,
	SYMBOL,
	MODULE,
	SAMPLE_PERIOD,
	CSWITCH,
	THREAD_SAMPLE,
	DERIVED
};

struct recent_frame {
	uint64_t address;
	const struct location *frame;
};

struct loader {
	const struct load_params *params;
	const struct input *input;
	struct images *images;
	/*
	 * True once the file has shown context switches, or CPU samples. The writer derives cswitch
	 * and ThreadSample events from those, so the loader then drops the derived events.
	 */
	bool has_switches, has_samples;
	VEC(uint8_t) roles;	     /* by schema index */
	struct map modules;	     /* by address */
	struct map frames;	     /* by address */
	struct recent_frame *recent; /* a direct-mapped cache of `frames` */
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
	if (strcmp(schema->provider, SYSTEM_PROVIDER) == 0)
		return schema->id == SYSTEM_SYMBOL ? SYMBOL : DERIVED;
	if (strcmp(schema->provider, EVENTS_PROVIDER) == 0)
		return strcmp(schema->name, "cpu") == 0 ? SAMPLE : CSWITCH;
	if (is_runtime_sample(schema))
		return THREAD_SAMPLE;
	if (strcmp(schema->provider, DNTRACE_PROVIDER) != 0)
		return EVENT;
	if (schema->id == FILE_EVENT_MODULE || schema->id == FILE_EVENT_SAMPLE_PERIOD)
		return schema->id == FILE_EVENT_MODULE ? MODULE : SAMPLE_PERIOD;
	/* A target is free to call its EventSource "Dntrace" as well. */
	return schema->id && schema->id < BUILTIN_COUNT &&
			       strcmp(schema->name, builtin_schema(schema->id)->name) == 0 ?
		       BUILTIN :
		       EVENT;
}

static void define_module(struct loader *l, struct cursor c)
{
	uint64_t address = cursor_varint(&c), kind = cursor_varint(&c);
	auto_free char *path = text_read_wide(&c);
	auto_free char *build_id = text_read_wide(&c);
	const struct module **module = map_intern_id(&l->modules, address, sizeof(*module));

	*module = frames_module(&l->params->tables->frames,
				kind < MODULE_KINDS ? kind : MODULE_NATIVE, path, build_id);
}

static struct recent_frame *recent_slot(const struct loader *l, uint64_t address)
{
	return &l->recent[hash_to_bits(address, RECENT_BITS)];
}

/* Interns the frame at `address`, and returns it. `name` is NULL if it has no symbol. */
static const struct location *define_frame(struct loader *l, uint64_t address, const char *name)
{
	struct frames *table = &l->params->tables->frames;
	const struct module **module = map_find_id(&l->modules, address - address % MODULE_SPAN);
	uint64_t offset = address % MODULE_SPAN;
	const struct location **frame = map_intern_id(&l->frames, address, sizeof(*frame));

	recent_slot(l, address)->frame = NULL;
	if (!module)
		return *frame = frames_marker(table, "[unknown]");
	*frame = frames_intern(table, *module, offset < NAMED_HALF ? offset : 0, name);
	return *frame = images_name_late(l->images, *frame);
}

static void define_symbol(struct loader *l, struct cursor c)
{
	cursor_varint(&c); /* the symbol's id, then its mapping's id */
	cursor_varint(&c);
	uint64_t address = cursor_varint(&c);
	cursor_varint(&c);
	struct cursor text = cursor_split(&c, cursor_u16(&c));
	auto_free char *name = xstrndup((const char *)text.data, text.len);
	define_frame(l, address, name);
}

static struct stack name_stack(struct loader *l, const struct nettrace_stack *stack)
{
	uint32_t depth = MIN(stack->depth, MAX_STACK_DEPTH);

	for (uint32_t i = 0; i < depth && !stack->frames[i]; i++) {
		uint64_t address = stack->addresses[i];
		struct recent_frame *recent = recent_slot(l, address);
		if (recent->address != address || !recent->frame) {
			const struct location **known = map_find_id(&l->frames, address);
			const struct location *frame =
				known ? *known : define_frame(l, address, NULL);
			*recent = (struct recent_frame){ address, frame };
		}
		stack->frames[i] = recent->frame;
	}
	return (struct stack){ stack->frames, depth };
}

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct loader *l = context;
	struct record *record = &event->record;
	struct cursor payload = record_payload(record);
	uint8_t *role = vec_slot(&l->roles, record->schema->index);

	size_t limit = nettrace_grown_limit(MAX_ADDRESS_BYTES, l->input->offset);
	if ((map_count(&l->frames) + map_count(&l->modules)) * ADDRESS_COST > limit)
		return error_new("it has over %zu MiB of different addresses", limit / MIB);
	*role = *role ?: role_of(record->schema);
	switch (*role) {
	case SYMBOL:
		define_symbol(l, payload);
		return NULL;
	case MODULE:
		define_module(l, payload);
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
	record->stack = name_stack(l, &event->stack);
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
	auto_free struct recent_frame *recent = xcalloc(1 << RECENT_BITS, sizeof(*recent));
	struct loader l = { .params = params, .input = input, .images = images, .recent = recent };
	struct error *err = input_read(input, &callbacks, &l, NULL) ?: emit_notices(&l);

	map_clear(&l.modules);
	map_clear(&l.frames);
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
