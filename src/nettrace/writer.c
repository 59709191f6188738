#include "nettrace/writer.h"

#include "base/clock.h"
#include "base/text.h"
#include "clr/schemas.h"
#include "nettrace/encoder.h"
#include "nettrace/format.h"
#include "trace/builtin_events.h"

#define WRITE_THRESHOLD MIB
#define END_MARKER_SIZE 4
#define MAX_STRING16 16000

#define VARUINT(name)                  \
	{                              \
		name, FIELD_VARUINT, 0 \
	}
#define STRING16(name)             \
	{ name, FIELD_ARRAY, 0 },  \
	{                          \
		"", FIELD_CHAR8, 0 \
	}
#define WIDE(name)                         \
	{                                  \
		name, FIELD_WIDE_STRING, 0 \
	}
#define SCHEMA(provider_, id_, name_, ...)                                         \
	{                                                                          \
		.provider = (provider_), .id = (id_), .name = (name_),             \
		.fields = (const struct field[]){ __VA_ARGS__ },                   \
		.field_count = ARRAY_SIZE(((const struct field[]){ __VA_ARGS__ })) \
	}

enum derived {
	PROCESS,
	PROCESS_EXIT,
	MAPPING,
	MAPPING_METADATA,
	SYMBOL,
	CPU,
	CSWITCH,
	THREAD_SAMPLE,
	MODULE,
	SAMPLE_PERIOD,
	DERIVED_COUNT
};

static const struct schema derived_schemas[DERIVED_COUNT] = {
	/* Never ProcessCreate: after a second one for a pid, TraceEvent misfiles its threads. */
	[PROCESS] = SCHEMA(SYSTEM_PROVIDER, SYSTEM_EXISTING_PROCESS, "ExistingProcess",
			   VARUINT("NamespaceId"), STRING16("Name"), STRING16("NamespaceName")),
	[PROCESS_EXIT] = { .provider = SYSTEM_PROVIDER,
			   .id = SYSTEM_PROCESS_EXIT,
			   .name = "ProcessExit" },
	[MAPPING] = SCHEMA(SYSTEM_PROVIDER, SYSTEM_MAPPING, "ProcessMapping", VARUINT("Id"),
			   VARUINT("StartAddress"), VARUINT("EndAddress"), VARUINT("FileOffset"),
			   STRING16("FileName"), VARUINT("MetadataId")),
	[MAPPING_METADATA] =
		SCHEMA(SYSTEM_PROVIDER, SYSTEM_MAPPING_METADATA, "ProcessMappingMetadata",
		       VARUINT("Id"), STRING16("SymbolMetadata"), STRING16("VersionMetadata")),
	[SYMBOL] = SCHEMA(SYSTEM_PROVIDER, SYSTEM_SYMBOL, "ProcessSymbol", VARUINT("Id"),
			  VARUINT("MappingId"), VARUINT("StartAddress"), VARUINT("EndAddress"),
			  STRING16("Name")),
	[CPU] = SCHEMA(EVENTS_PROVIDER, 1, "cpu", VARUINT("Value")),
	[CSWITCH] = SCHEMA(EVENTS_PROVIDER, 2, "cswitch", VARUINT("Value")),
	[THREAD_SAMPLE] = { .provider = SAMPLER_PROVIDER, .name = "", .opcode = NO_OPCODE },
	[MODULE] = SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_MODULE, "Module", VARUINT("Address"),
			  VARUINT("Kind"), WIDE("Path"), WIDE("BuildId")),
	[SAMPLE_PERIOD] = SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_SAMPLE_PERIOD, "SamplePeriod",
				 VARUINT("PeriodNs")),
};

/* What has been declared to readers for one process. */
struct writer_process {
	VEC(uint32_t) mapping_ids; /* by module index */
	VEC(bool) has_symbol;	   /* by function index */
	uint64_t serial;	   /* distinguishes it from an earlier process with the same pid */
};

struct writer_thread {
	uint32_t pid, cpu;
	uint64_t off_since; /* 0 while it runs */
	location_list off_stack;
	uint64_t unwritten_ns; /* CPU time below a millisecond, carried to the next sample */
};

struct module_state {
	bool declared;
	uint32_t named_functions;
};

struct writer {
	struct sink sink;
	struct output *output;
	bool sample_profiler;
	struct encoder *encoder;
	struct buf blocks, payload;
	VEC(uint64_t) stack;
	uint32_t derived_ids[DERIVED_COUNT];
	VEC(uint32_t) metadata_ids;	  /* by schema index */
	VEC(uint64_t) addresses;	  /* by function index */
	VEC(struct module_state) modules; /* by module index */
	/* Maps a provider and an event id to the first schema that used them. */
	struct map layouts;
	struct map processes, threads;
	uint64_t sample_period, next_id;
};

static void put_string16(struct buf *out, const char *text)
{
	size_t len = strnlen(text, MAX_STRING16);

	buf_u16(out, len);
	buf_bytes(out, text, len);
}

/* Writes a derived event with the payload in `w->payload`, and the time, thread and CPU of `at`. */
static void put_derived(struct writer *w, enum derived kind, const struct record *at,
			uint32_t stack_id)
{
	const struct schema *schema = &derived_schemas[kind];
	struct record record = { .time = at->time,
				 .pid = at->pid,
				 .tid = at->tid,
				 .cpu = at->cpu,
				 .payload = w->payload.at,
				 .size = w->payload.len };

	if (kind == CPU)
		record.true_time = at->true_time;
	if (!w->derived_ids[kind])
		w->derived_ids[kind] = encoder_define_schema(w->encoder, schema, schema->id);
	encoder_event(w->encoder, &record, w->derived_ids[kind], stack_id);
	w->payload.len = 0;
}

static uint64_t module_address(const struct module *module)
{
	return MODULE_BASE + module->index * MODULE_SPAN;
}

static void declare_module(struct writer *w, const struct module *module, const struct record *at)
{
	buf_varint(&w->payload, module_address(module));
	buf_varint(&w->payload, module->kind);
	text_to_wide(&w->payload, module->path);
	text_to_wide(&w->payload, module->build_id);
	put_derived(w, MODULE, at, 0);
	if (!*module->build_id)
		return;
	/* With this, PerfView can fetch the symbols that we did not have. */
	auto_free char *json = xasprintf("{\"type\":\"ELF\",\"debug_link\":\"\",\"build_id\":\"%"
					 "s\",\"p_vaddr\":\"0x0\",\"p_offset\":\"0x0\"}",
					 module->build_id);
	buf_varint(&w->payload, module->index + 1);
	put_string16(&w->payload, json);
	put_string16(&w->payload, "");
	put_derived(w, MAPPING_METADATA, at, 0);
}

static uint32_t mapping_id(struct writer *w, struct writer_process *process,
			   const struct module *module, const struct record *at)
{
	struct module_state *state = vec_slot(&w->modules, module->index);
	uint32_t *id = vec_slot(&process->mapping_ids, module->index);

	if (!state->declared)
		declare_module(w, module, at);
	state->declared = true;
	if (!*id) {
		*id = ++w->next_id;
		buf_varint(&w->payload, *id);
		buf_varint(&w->payload, module_address(module));
		buf_varint(&w->payload, module_address(module) + MODULE_SPAN - 1);
		buf_varint(&w->payload, 0);
		put_string16(&w->payload, module->path);
		buf_varint(&w->payload, *module->build_id ? module->index + 1 : 0);
		put_derived(w, MAPPING, at, 0);
	}
	return *id;
}

/* Returns the synthetic address of the frame's function, and declares it for this process. */
static uint64_t frame_address(struct writer *w, struct writer_process *process,
			      const struct location *frame, const struct record *at)
{
	uint64_t *address = vec_slot(&w->addresses, frame->function->index);
	bool *declared = vec_slot(&process->has_symbol, frame->function->index);

	*declared = true;
	uint32_t mapping = mapping_id(w, process, frame->function->module, at);
	if (!*address) {
		*address = module_address(frame->function->module);
		if (frame->function->name &&
		    (!frame->function->offset || frame->function->offset >= NAMED_HALF))
			*address += NAMED_HALF + 2UL * w->modules.at[frame->function->module->index]
								 .named_functions++;
		else
			*address += frame->function->offset % NAMED_HALF;
	}
	if (frame->function->name) {
		buf_varint(&w->payload, ++w->next_id);
		buf_varint(&w->payload, mapping);
		buf_varint(&w->payload, *address);
		/* The end is inclusive to TraceEvent 3.2 and exclusive to 3.1; this suits both. */
		buf_varint(&w->payload, *address + 1);
		put_string16(&w->payload, frame->function->name);
		put_derived(w, SYMBOL, at, 0);
	}
	return *address;
}

static uint32_t stack_id(struct writer *w, struct stack stack, const struct record *at)
{
	if (!stack.depth)
		return 0;
	struct writer_process *process = map_intern_id(&w->processes, at->pid, sizeof(*process));
	if (!process->serial)
		process->serial = ++w->next_id;
	uint32_t *id = encoder_stack_slot(w->encoder, process->serial, stack);
	if (!*id) {
		uint64_t *addresses = vec_reserve(&w->stack, stack.depth);
		for (uint32_t i = 0; i < stack.depth; i++) {
			uint32_t index = stack.frames[i]->function->index;
			addresses[i] =
				index < process->has_symbol.len && process->has_symbol.at[index] ?
					w->addresses.at[index] :
					frame_address(w, process, stack.frames[i], at);
		}
		*id = encoder_define_stack(w->encoder, addresses, stack.depth);
	}
	return *id;
}

/*
 * Returns the event id to write for `schema`. TraceEvent keeps one layout for each provider and id,
 * so a second layout gets an unused id.
 */
static uint32_t event_id(struct writer *w, const struct schema *schema)
{
	uint32_t id = schema->id;

	for (uint32_t spare = UINT16_MAX - 1; spare && !schema->is_native; id = spare--) {
		auto_free char *key = xasprintf("%u %s", id, schema->provider);
		const struct schema **owner = map_intern_text(&w->layouts, key, sizeof(*owner));
		if (!*owner)
			*owner = schema;
		if (id <= UINT16_MAX && schema_same_layout(*owner, schema))
			break;
	}
	return id;
}

static void put_record(struct writer *w, const struct record *record)
{
	uint32_t *id = vec_slot(&w->metadata_ids, record->schema->index);

	if (!*id)
		*id = encoder_define_schema(w->encoder, record->schema,
					    event_id(w, record->schema));
	encoder_event(w->encoder, record, *id, stack_id(w, record->stack, record));
}

static struct writer_thread *thread_of(struct writer *w, const struct record *record)
{
	struct writer_thread *thread = map_intern_id(&w->threads, record->tid, sizeof(*thread));

	thread->pid = record->pid;
	return thread;
}

/*
 * Writes a ThreadSample event, if those were asked for. dotnet-trace charges this event's stack
 * with all of the thread's time up to its next ThreadSample.
 */
static void put_thread_sample(struct writer *w, const struct record *record, enum sampler_type type)
{
	if (!w->sample_profiler || !record->stack.depth)
		return;
	uint32_t stack = stack_id(w, record->stack, record);
	buf_u32(&w->payload, type);
	put_derived(w, THREAD_SAMPLE, record, stack);
}

/*
 * Writes a CPU sample. PerfView reads its value as whole milliseconds, so the remainder is carried
 * to the thread's next sample to keep the totals right.
 */
static void put_sample(struct writer *w, const struct record *record)
{
	struct writer_thread *thread = thread_of(w, record);
	uint64_t period = cursor_peek(record_payload(record), 0, sizeof(period));
	uint32_t stack = stack_id(w, record->stack, record);

	if (period != w->sample_period) {
		w->sample_period = period;
		buf_varint(&w->payload, period);
		put_derived(w, SAMPLE_PERIOD, record, 0);
	}
	thread->unwritten_ns += period;
	buf_varint(&w->payload, thread->unwritten_ns / MILLISECOND);
	thread->unwritten_ns %= MILLISECOND;
	put_derived(w, CPU, record, stack);
	put_thread_sample(w, record, SAMPLED_MANAGED);
}

/*
 * Writes a cswitch event if the thread is off the CPU. PerfView expects it at the end of the wait,
 * with the stack from the start of the wait.
 */
static void end_wait(struct writer *w, struct writer_thread *thread, uint64_t time)
{
	struct record at = {
		.time = time, .pid = thread->pid, .tid = map_key_id(thread), .cpu = thread->cpu
	};

	if (!thread->off_since)
		return;
	encoder_prepare(w->encoder);
	uint32_t stack = stack_id(w, stack_of(&thread->off_stack), &at);
	buf_varint(&w->payload, time - thread->off_since);
	put_derived(w, CSWITCH, &at, stack);
	at.stack = stack_of(&thread->off_stack);
	put_thread_sample(w, &at, SAMPLED_MANAGED);
	thread->off_since = 0;
}

static void note_switch(struct writer *w, const struct record *record)
{
	struct writer_thread *thread = thread_of(w, record);

	thread->cpu = record->cpu == CPU_UNKNOWN ? 0 : record->cpu;
	if (record->schema->builtin == BUILTIN_SWITCH_IN) {
		end_wait(w, thread, record->time);
	} else {
		thread->off_since = record->time;
		location_list_set(&thread->off_stack, record->stack);
		put_thread_sample(w, record, SAMPLED_EXTERNAL);
	}
}

static void forget_thread(struct writer *w, struct writer_thread *thread)
{
	vec_free(&thread->off_stack);
	map_remove(&w->threads, thread);
}

static void forget_process(struct writer *w, struct writer_process *process)
{
	vec_free(&process->mapping_ids);
	vec_free(&process->has_symbol);
	map_remove(&w->processes, process);
}

static void derive(struct writer *w, const struct record *record)
{
	switch (record->schema->builtin) {
	case BUILTIN_PROCESS: {
		auto_free char *name = record_text(record, "Name");
		buf_varint(&w->payload, record->pid);
		put_string16(&w->payload, name);
		put_string16(&w->payload, "Unknown");
		put_derived(w, PROCESS, record, 0);
		break;
	}
	case BUILTIN_PROCESS_EXIT:
		if (!w->sample_profiler) /* dotnet-trace would charge it the whole recording */
			put_derived(w, PROCESS_EXIT, record, 0);
		forget_process(w, map_intern_id(&w->processes, record->pid,
						sizeof(struct writer_process)));
		break;
	case BUILTIN_THREAD_EXIT:
		forget_thread(w, thread_of(w, record));
		break;
	case BUILTIN_ALREADY_WAITING:
	case BUILTIN_SWITCH_OUT:
	case BUILTIN_SWITCH_IN:
		note_switch(w, record);
		break;
	case BUILTIN_LOST:
		encoder_skip(w->encoder, record_number(record, "Count"));
		break;
	case BUILTIN_END:
		map_each(struct writer_thread, thread, &w->threads)
			end_wait(w, thread, record->time);
		break;
	default:
		break;
	}
}

/*
 * Writes the finished blocks. In a regular file, the new blocks and a new end marker go in behind
 * the old marker, which is overwritten last. So the file is valid at every moment.
 */
static struct error *write_blocks(struct writer *w)
{
	struct output *output = w->output;
	size_t len = w->blocks.len;

	if (!len)
		return NULL;
	buf_u32(&w->blocks, BLOCK_END);
	w->blocks.len = 0;
	if (output->regular)
		TRY(output_write_at(output, w->blocks.at + END_MARKER_SIZE, len,
				    output->size + END_MARKER_SIZE));
	TRY(output_write_at(output, w->blocks.at, output->regular ? END_MARKER_SIZE : len,
			    output->size));
	output->size += len;
	return NULL;
}

static struct error *write_record(struct sink *sink, const struct record *record)
{
	struct writer *w = container_of(sink, struct writer, sink);

	/* Another tool's mappings and symbols are for addresses that we do not write. */
	if (!record->schema->builtin && strcmp(record->schema->provider, SYSTEM_PROVIDER) == 0)
		return NULL;
	encoder_prepare(w->encoder);
	derive(w, record);
	if (record->schema->builtin == BUILTIN_SAMPLE)
		put_sample(w, record);
	else
		put_record(w, record);
	return w->blocks.len >= WRITE_THRESHOLD ? write_blocks(w) : NULL;
}

static struct error *begin(struct sink *sink, const struct trace_info *info)
{
	struct writer *w = container_of(sink, struct writer, sink);

	w->encoder = encoder_new(&w->blocks, info);
	return NULL;
}

static struct error *flush(struct sink *sink)
{
	struct writer *w = container_of(sink, struct writer, sink);

	if (w->encoder)
		encoder_flush(w->encoder);
	return write_blocks(w);
}

uint64_t nettrace_writer_size(const struct sink *sink)
{
	const struct writer *w = container_of(sink, struct writer, sink);
	return w->output->size + w->blocks.len + (w->encoder ? encoder_pending(w->encoder) : 0);
}

struct error *nettrace_writer_finish(struct sink *sink)
{
	struct output *output = container_of(sink, struct writer, sink)->output;

	return output->regular || !output->size ?
		       NULL :
		       output_write_at(output, &(uint32_t){ BLOCK_END }, END_MARKER_SIZE, 0);
}

struct sink *nettrace_writer_new(struct output *output, bool sample_profiler)
{
	struct writer *w = xcalloc(1, sizeof(*w));

	w->sink = (struct sink){ .begin = begin, .record = write_record, .flush = flush };
	w->output = output;
	w->sample_profiler = sample_profiler;
	return &w->sink;
}

void nettrace_writer_free(struct sink *sink)
{
	struct writer *w = container_of(sink, struct writer, sink);

	map_each(struct writer_thread, thread, &w->threads)
		forget_thread(w, thread);
	map_each(struct writer_process, process, &w->processes)
		forget_process(w, process);
	map_clear(&w->layouts);
	encoder_free(w->encoder);
	vec_free(&w->blocks);
	vec_free(&w->payload);
	vec_free(&w->stack);
	vec_free(&w->metadata_ids);
	vec_free(&w->addresses);
	vec_free(&w->modules);
	free(w);
}
