#include "load/import.h"

#include "base/clock.h"
#include "base/text.h"
#include "nettrace/format.h"
#include "nettrace/sorter.h"
#include "symbols/jit_events.h"
#include "trace/builtin_events.h"
#include "trace/loss.h"

/*
 * The limit for the processes, mappings, symbols and methods together. It grows with the payloads
 * that describe them, faster than real ones need.
 */
#define BASE_NAME_BYTES (128 * MIB)
#define NAME_BYTES_PER_BYTE 4
#define PROCESS_COST 1280
#define RANGE_COST 128

struct range {
	uint64_t start, end, file_offset;
	const struct module *module;
	const struct location *frame; /* NULL for a mapping */
};

typedef VEC(struct range) range_list;

struct import_process {
	char *name, *command_line;
	struct address_space *space; /* the methods that the runtime's events describe */
	range_list mappings, symbols;
};

struct mapping {
	uint32_t pid;
	const struct module *module; /* NULL for the JIT's memory */
};

struct import {
	const struct load_params *params;
	struct images *images;
	struct map processes, mappings;
	size_t name_bytes, name_payload_bytes;
	struct sorter sorter;
	uint64_t last_time;
	struct buf payload;
	location_list stack;
	struct stack_quality quality;
};

static struct import_process *process_of(struct import *im, uint32_t pid)
{
	struct import_process *process = map_intern_id(&im->processes, pid, sizeof(*process));

	im->name_bytes += process->space ? 0 : PROCESS_COST;
	process->space = process->space ?: address_space_new(im->images, 0);
	return process;
}

static char *read_string16(struct cursor *c)
{
	struct cursor text = cursor_split(c, cursor_u16(c));
	return xstrndup((const char *)text.data, text.len);
}

static void add_mapping(struct import *im, uint32_t pid, struct cursor c)
{
	struct mapping *mapping = map_intern_id(&im->mappings, cursor_varint(&c), sizeof(*mapping));
	struct range range = { .start = cursor_varint(&c) };

	range.end = cursor_varint(&c);
	range.file_offset = cursor_varint(&c);
	auto_free char *path = read_string16(&c);
	enum module_kind kind = range.start >> 63 ? MODULE_KERNEL : module_kind_of(path);
	*mapping = (struct mapping){ pid, NULL };
	if (text_starts(path, JIT_MEMFD))
		return;
	range.module = mapping->module = frames_module(
		im->images->frames, kind, kind == MODULE_MANAGED ? text_basename(path) : path, "");
	vec_push(&process_of(im, pid)->mappings, range);
}

/*
 * Returns the frame for a jitted method's name, which has the form used in perf maps: "instance
 * void [Assembly] Type::Method(int32)[OptimizedTier1]". It modifies `text`.
 */
static const struct location *name_jitted(struct frames *frames, char *text)
{
	char *scope = strstr(text, "::"), *close = scope ? memrchr(text, ' ', scope - text) : NULL;

	while (close && close > text && close[-1] != ']')
		close = memrchr(text, ' ', close - text);
	char *open = close ? memrchr(text, '[', close - text) : NULL;
	if (!open)
		return frames_intern(frames, frames_assembly(frames, "[managed]"), 0, text);
	char *tier = strrchr(scope, '[');
	if (tier && tier[-1] == ')')
		*tier = '\0';
	close[-1] = '\0';
	auto_free char *name = xasprintf("%.*s.%s", (int)(scope - close - 1), close + 1, scope + 2);
	return frames_intern(frames, frames_assembly(frames, open + 1), 0, name);
}

static void add_symbol(struct import *im, struct cursor c)
{
	struct frames *frames = im->images->frames;

	cursor_varint(&c);
	const struct mapping *mapping = map_find_id(&im->mappings, cursor_varint(&c));
	struct range range = { .start = cursor_varint(&c) };
	range.end = cursor_varint(&c) + 1;
	auto_free char *name = read_string16(&c);
	if (!mapping || c.failed)
		return;
	range.frame = mapping->module ? frames_intern(frames, mapping->module, 0, name) :
					name_jitted(frames, name);
	vec_push(&process_of(im, mapping->pid)->symbols, range);
}

static void add_system_event(struct import *im, const struct record *record)
{
	struct cursor c = record_payload(record);

	im->name_bytes += RANGE_COST;
	if (record->schema->id == SYSTEM_MAPPING) {
		add_mapping(im, record->pid, c);
	} else if (record->schema->id == SYSTEM_SYMBOL) {
		add_symbol(im, c);
	} else if (record->schema->id <= SYSTEM_PROCESS_CREATE) {
		cursor_varint(&c);
		auto_free char *name = read_string16(&c);
		replace_string(&process_of(im, record->pid)->name, text_basename(name));
	}
}

static struct error *collect_names(void *context, struct nettrace_event *event)
{
	struct import *im = context;
	const struct record *record = &event->record;
	struct import_process *process = process_of(im, record->pid);
	const struct methods *methods = address_space_methods(process->space);
	size_t before = im->name_bytes, methods_before = methods->bytes;

	if (strcmp(record->schema->provider, SYSTEM_PROVIDER) == 0)
		add_system_event(im, record);
	else if (strcmp(record->schema->name, "ProcessInfo") == 0 && !process->command_line)
		process->command_line = record_text(record, "CommandLine");
	else
		jit_events_add(process->space, NULL, record);
	im->name_bytes += methods->bytes - methods_before;
	im->name_payload_bytes += im->name_bytes > before ? record->size : 0;
	if (methods->was_full)
		return error_new("process %u has over %zu MiB of methods", record->pid,
				 MAX_METHOD_BYTES / MIB);
	if (im->name_bytes > BASE_NAME_BYTES + NAME_BYTES_PER_BYTE * im->name_payload_bytes)
		return error_new("its processes, mappings, symbols and methods need over %zu MiB "
				 "plus %d times the size of their events",
				 BASE_NAME_BYTES / MIB, NAME_BYTES_PER_BYTE);
	return NULL;
}

static struct error *emit(struct import *im, struct record record)
{
	if (record.time < im->last_time) {
		record.true_time = record.time;
		record.time = im->last_time;
	}
	im->last_time = record.time;
	stack_quality_add(&im->quality, im->images->frames, record.stack);
	return im->params->sink->record(im->params->sink, &record);
}

static struct error *emit_builtin(struct import *im, enum builtin_event builtin, uint32_t pid,
				  const union field_value *values)
{
	return emit(im, builtin_record(builtin, im->last_time, pid, 0, &im->payload, values));
}

static struct error *begin(void *context, const struct nettrace_header *header)
{
	struct import *im = context;
	struct sink *sink = im->params->sink;

	im->last_time = header->info.start;
	if (sink->begin)
		TRY(sink->begin(sink, &header->info));
	map_each(struct import_process, process, &im->processes) {
		vec_sort(&process->mappings, compare_leading_u64);
		vec_sort(&process->symbols, compare_leading_u64);
		const char *line = process->command_line ?: "";
		auto_free char *program =
			xstrndup(line + (*line == '"'),
				 strcspn(line + (*line == '"'), *line == '"' ? "\"" : " "));
		const char *name = process->name ?: text_any_basename(program);
		if (map_key_id(process))
			TRY(emit_builtin(im, BUILTIN_PROCESS, map_key_id(process),
					 VALUES(TEXT(name), TEXT(line))));
	}
	return NULL;
}

static const struct range *find_range(const range_list *ranges, uint64_t address)
{
	size_t count = vec_count_at_most(ranges, address);
	return count && address < ranges->at[count - 1].end ? &ranges->at[count - 1] : NULL;
}

static const struct location *name_address(struct import *im, const struct import_process *process,
					   uint64_t address, uint64_t time)
{
	struct code code = address_space_look_up(process->space, address, time, true);

	if (code.method)
		return address_space_place(process->space, &code, address, false);
	const struct range *range =
		find_range(&process->symbols, address) ?: find_range(&process->mappings, address);
	if (!range)
		return code.frame;
	return range->frame ?:
			      frames_intern(im->images->frames, range->module,
					    address - range->start + range->file_offset, NULL);
}

static struct error *emit_pending(struct import *im, uint64_t limit)
{
	for (const struct record *record; (record = sorter_take(&im->sorter, limit));)
		TRY(emit(im, *record));
	return NULL;
}

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct import *im = context;
	struct record record = event->record;
	const struct import_process *process = process_of(im, record.pid);
	struct cursor payload = record_payload(&record);
	uint64_t period = MILLISECOND * cursor_varint(&payload);

	im->stack.len = 0;
	for (uint32_t i = 0; i < MIN(event->stack.depth, MAX_STACK_DEPTH); i++)
		vec_push(&im->stack,
			 name_address(im, process, event->stack.addresses[i], record.time));
	record.stack = stack_of(&im->stack);
	if (strcmp(record.schema->provider, EVENTS_PROVIDER) == 0 &&
	    strcmp(record.schema->name, "cpu") == 0) {
		record.schema = builtin_schema(BUILTIN_SAMPLE);
		record.payload = &period;
		record.size = sizeof(period);
	}
	sorter_add(&im->sorter, &record);
	return emit_pending(im, event->sorted ? record.time : 0);
}

static void on_lost(void *context, uint64_t time, uint64_t count)
{
	struct import *im = context;
	struct record record =
		builtin_record(BUILTIN_LOST, MAX(time, im->last_time), 0, 0, &im->payload,
			       VALUES(TEXT(LOST_ANY_EVENTS), NUMBER(count)));

	sorter_add(&im->sorter, &record);
}

const struct nettrace_callbacks import_names = { .event = collect_names };
const struct nettrace_callbacks import_events = { .header = begin,
						  .event = on_event,
						  .lost = on_lost };

struct import *import_new(const struct load_params *params, struct images *images)
{
	struct import *im = xcalloc(1, sizeof(*im));

	im->params = params;
	im->images = images;
	return im;
}

struct error *import_finish(struct import *im, bool has_end_marker)
{
	TRY(emit_pending(im, UINT64_MAX));
	if (im->quality.frames && im->quality.unnamed == im->quality.frames)
		TRY(emit_builtin(im, BUILTIN_NOTICE, 0,
				 VALUES(TEXT("No frame has a name, because the trace does not list "
					     "the methods. The runtime sends that list, the "
					     "rundown, at the end of a session, so the rundown was "
					     "turned off or the recording was cut short."))));
	for (;;) {
		auto_free char *text = tables_next_notice(im->params->tables);
		if (!text)
			break;
		TRY(emit_builtin(im, BUILTIN_NOTICE, 0, VALUES(TEXT(text))));
	}
	TRY(emit(im, stack_quality_record(&im->quality, im->last_time, &im->payload)));
	return has_end_marker ?
		       emit_builtin(im, BUILTIN_END, 0, VALUES(TEXT("another tool recorded it"))) :
		       NULL;
}

void import_free(struct import *im)
{
	map_each(struct import_process, process, &im->processes) {
		address_space_free(process->space);
		vec_free(&process->mappings);
		vec_free(&process->symbols);
		free(process->name);
		free(process->command_line);
	}
	map_clear(&im->processes);
	map_clear(&im->mappings);
	sorter_deinit(&im->sorter);
	vec_free(&im->payload);
	vec_free(&im->stack);
	free(im);
}
