#include "load/import.h"

#include "base/clock.h"
#include "base/text.h"
#include "nettrace/format.h"
#include "symbols/jit_events.h"
#include "trace/builtin_events.h"
#include "trace/loss.h"
#include "trace/merge.h"

#define MERGE_LIMIT (96 * MIB)
#define MAX_RANGES (4 * 1000 * 1000)
#define MAX_PROCESSES 100000

struct range {
	uint64_t start, end, file_offset;
	const struct module *module;
	const struct location *frame; /* NULL for a mapping */
};

typedef VEC(struct range) range_list;

struct import_process {
	char *name, *command_line;
	struct address_space *space; /* holds what the runtime's events name */
	range_list mappings, symbols;
};

struct mapping {
	uint32_t pid;
	const struct module *module; /* NULL for the JIT's memory */
};

struct pending_record {
	struct merge_node node;
	struct record record;
	uint64_t data[];
};

struct import {
	const struct load_params *params;
	struct images *images;
	struct map processes, mappings;
	size_t ranges;
	struct merge merge;
	size_t pending_bytes;
	uint64_t released;
	struct buf payload;
	location_list stack;
	struct stack_quality quality;
};

static struct import_process *process_of(struct import *f, uint32_t pid)
{
	struct import_process *process = map_intern_id(&f->processes, pid, sizeof(*process));

	process->space = process->space ?: address_space_new(f->images, 0);
	return process;
}

static char *read_string16(struct cursor *c)
{
	struct cursor text = cursor_split(c, cursor_u16(c));
	return xstrndup((const char *)text.data, text.len);
}

static void add_mapping(struct import *f, uint32_t pid, struct cursor c)
{
	struct mapping *mapping = map_intern_id(&f->mappings, cursor_varint(&c), sizeof(*mapping));
	struct range range = { .start = cursor_varint(&c) };

	range.end = cursor_varint(&c);
	range.file_offset = cursor_varint(&c);
	auto_free char *path = read_string16(&c);
	enum module_kind kind = range.start >> 63 ? MODULE_KERNEL : module_kind_of(path);
	*mapping = (struct mapping){ pid, NULL };
	if (text_starts(path, JIT_MEMFD))
		return;
	range.module = mapping->module = frames_module(
		f->images->frames, kind, kind == MODULE_MANAGED ? text_basename(path) : path, "");
	vec_push(&process_of(f, pid)->mappings, range);
}

/* As in a perf map: "instance void [Assembly] Type::Method(int32)[OptimizedTier1]". */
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

static void add_symbol(struct import *f, struct cursor c)
{
	struct frames *frames = f->images->frames;

	cursor_varint(&c);
	const struct mapping *mapping = map_find_id(&f->mappings, cursor_varint(&c));
	struct range range = { .start = cursor_varint(&c) };
	range.end = cursor_varint(&c) + 1;
	auto_free char *name = read_string16(&c);
	if (!mapping || c.failed)
		return;
	range.frame = mapping->module ? frames_intern(frames, mapping->module, 0, name) :
					name_jitted(frames, name);
	vec_push(&process_of(f, mapping->pid)->symbols, range);
}

static void add_system_event(struct import *f, const struct record *record)
{
	struct cursor c = record_payload(record);

	f->ranges++;
	if (record->schema->id == SYSTEM_MAPPING) {
		add_mapping(f, record->pid, c);
	} else if (record->schema->id == SYSTEM_SYMBOL) {
		add_symbol(f, c);
	} else if (record->schema->id <= SYSTEM_PROCESS_CREATE) {
		cursor_varint(&c);
		auto_free char *name = read_string16(&c);
		replace_string(&process_of(f, record->pid)->name, text_basename(name));
	}
}

static struct error *learn(void *context, struct nettrace_event *event)
{
	struct import *f = context;
	const struct record *record = &event->record;

	if (f->ranges > MAX_RANGES || map_count(&f->processes) > MAX_PROCESSES)
		return error_new("it has over %d symbols or %d processes", MAX_RANGES,
				 MAX_PROCESSES);
	struct import_process *process = process_of(f, record->pid);
	if (strcmp(record->schema->provider, SYSTEM_PROVIDER) == 0)
		add_system_event(f, record);
	else if (strcmp(record->schema->name, "ProcessInfo") == 0 && !process->command_line)
		process->command_line = record_text(record, "CommandLine");
	else
		jit_events_add(process->space, record);
	return NULL;
}

static struct error *emit(struct import *f, struct record record)
{
	if (record.time < f->released) {
		record.true_time = record.time;
		record.time = f->released;
	}
	f->released = record.time;
	stack_quality_add(&f->quality, f->images->frames, record.stack);
	return f->params->sink->record(f->params->sink, &record);
}

static struct error *emit_builtin(struct import *f, enum builtin_event builtin, uint32_t pid,
				  const union field_value *values)
{
	return emit(f, builtin_record(builtin, f->released, pid, 0, &f->payload, values));
}

static struct error *begin(void *context, const struct nettrace_header *header)
{
	struct import *f = context;
	struct sink *sink = f->params->sink;

	f->released = header->info.start;
	if (sink->begin)
		TRY(sink->begin(sink, &header->info));
	map_each(struct import_process, process, &f->processes) {
		vec_sort(&process->mappings, compare_leading_u64);
		vec_sort(&process->symbols, compare_leading_u64);
		const char *line = process->command_line ?: "";
		auto_free char *program =
			xstrndup(line + (*line == '"'),
				 strcspn(line + (*line == '"'), *line == '"' ? "\"" : " "));
		const char *name =
			process->name ?:
				text_basename(strrchr(program, '\\') ? strrchr(program, '\\') + 1 :
								       program);
		if (map_key_id(process))
			TRY(emit_builtin(f, BUILTIN_PROCESS, map_key_id(process),
					 VALUES(TEXT(name), TEXT(line))));
	}
	return NULL;
}

static const struct range *find_range(const range_list *ranges, uint64_t address)
{
	size_t count = vec_count_at_most(ranges, address);
	return count && address < ranges->at[count - 1].end ? &ranges->at[count - 1] : NULL;
}

static const struct location *name_address(struct import *f, const struct import_process *process,
					   uint64_t address, uint64_t time)
{
	struct code code = address_space_look_up(process->space, address, time, true);

	if (code.method)
		return code.frame;
	const struct range *range =
		find_range(&process->symbols, address) ?: find_range(&process->mappings, address);
	if (!range)
		return code.frame;
	return range->frame ?:
			      frames_intern(f->images->frames, range->module,
					    address - range->start + range->file_offset, NULL);
}

static void hold(struct import *f, const struct record *record)
{
	struct pending_record *pending = xmalloc(sizeof(*pending) + record_extent(record));

	*pending = (struct pending_record){ .node.time = record->time, .record = *record };
	record_move(&pending->record, pending->data);
	f->pending_bytes += sizeof(*pending) + record_extent(record);
	merge_push(&f->merge, &pending->node);
}

static struct error *release(struct import *f, uint64_t limit)
{
	for (struct merge_node *node;
	     (node = merge_pop(&f->merge, f->pending_bytes > MERGE_LIMIT ? UINT64_MAX : limit));) {
		auto_free struct pending_record *pending =
			container_of(node, struct pending_record, node);
		f->pending_bytes -= sizeof(*pending) + record_extent(&pending->record);
		TRY(emit(f, pending->record));
	}
	return NULL;
}

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct import *f = context;
	struct record record = event->record;
	const struct import_process *process = process_of(f, record.pid);
	struct cursor payload = record_payload(&record);
	uint64_t period = MILLISECOND * cursor_varint(&payload);

	f->stack.len = 0;
	for (uint32_t i = 0; i < MIN(event->stack.depth, MAX_STACK_DEPTH); i++)
		vec_push(&f->stack,
			 name_address(f, process, event->stack.addresses[i], record.time));
	record.stack = stack_of(&f->stack);
	if (strcmp(record.schema->provider, EVENTS_PROVIDER) == 0 &&
	    strcmp(record.schema->name, "cpu") == 0) {
		record.schema = builtin_schema(BUILTIN_SAMPLE);
		record.payload = &period;
		record.size = sizeof(period);
	}
	hold(f, &record);
	return release(f, event->sorted ? record.time : 0);
}

static void on_lost(void *context, uint64_t time, uint64_t count)
{
	struct import *f = context;
	struct record record =
		builtin_record(BUILTIN_LOST, MAX(time, f->released), 0, 0, &f->payload,
			       VALUES(TEXT(LOST_ANY_EVENTS), NUMBER(count)));

	hold(f, &record);
}

const struct nettrace_callbacks import_names = { .event = learn };
const struct nettrace_callbacks import_events = { begin, on_event, on_lost };

struct import *import_new(const struct load_params *params, struct images *images)
{
	struct import *f = xcalloc(1, sizeof(*f));

	f->params = params;
	f->images = images;
	return f;
}

struct error *import_finish(struct import *f, bool whole)
{
	TRY(release(f, UINT64_MAX));
	TRY(emit(f, stack_quality_record(&f->quality, f->released, &f->payload)));
	return whole ? emit_builtin(f, BUILTIN_END, 0, VALUES(TEXT("another tool recorded it"))) :
		       NULL;
}

void import_free(struct import *f)
{
	for (struct merge_node *node; (node = merge_pop(&f->merge, UINT64_MAX));)
		free(container_of(node, struct pending_record, node));
	map_each(struct import_process, process, &f->processes) {
		address_space_free(process->space);
		vec_free(&process->mappings);
		vec_free(&process->symbols);
		free(process->name);
		free(process->command_line);
	}
	map_clear(&f->processes);
	map_clear(&f->mappings);
	merge_deinit(&f->merge);
	vec_free(&f->payload);
	vec_free(&f->stack);
	free(f);
}
