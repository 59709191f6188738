/*
 * perf.data, as tools/perf/Documentation/perf.data-file-format.txt in the Linux source describes
 * it. A file has its event types in a header. In pipe mode they come in the stream, as they are
 * needed.
 */
#include <linux/perf_event.h>

#include "export/export.h"
#include "export/perf_symbols.h"
#include "export/perf_tracepoints.h"
#include "trace/builtin_events.h"

#define FILE_HEADER_SIZE 104
#define WRITE_THRESHOLD MIB
#define SAMPLE_ITEMS                                                                    \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

enum { RECORD_ATTRIBUTES = 64, RECORD_TRACING_DATA = 66, RECORD_FINISHED_ROUND = 68 };
enum { FEATURE_TRACING_DATA = 1, FEATURE_CPU_COUNT = 7 };
enum { STATE_PREEMPTED, STATE_SLEEPING, STATE_DEAD = 0x10 };

#define TEXT_FIELD(name)                 \
	{ name, FIELD_FIXED_ARRAY, 16 }, \
	{                                \
		"", FIELD_CHAR8, 0       \
	}
#define INT_FIELD(name)            \
	{                          \
		name, FIELD_I32, 0 \
	}

struct __attribute__((packed)) switch_payload {
	char prev_comm[16];
	int32_t prev_pid, prev_prio, prev_state;
	char next_comm[16];
	int32_t next_pid, next_prio;
};

static const struct field switch_fields[] = { TEXT_FIELD("prev_comm"), INT_FIELD("prev_pid"),
					      INT_FIELD("prev_prio"),  INT_FIELD("prev_state"),
					      TEXT_FIELD("next_comm"), INT_FIELD("next_pid"),
					      INT_FIELD("next_prio") };
static const struct field waking_fields[] = { TEXT_FIELD("comm"), INT_FIELD("pid"),
					      INT_FIELD("target_cpu") };

/* These replace the built-in events SwitchOut and Wakeup, and so take their schema indices. */
static const struct schema switch_schema = { .index = BUILTIN_SWITCH_OUT,
					     .provider = "sched",
					     .name = "sched_switch",
					     .fields = switch_fields,
					     .field_count = ARRAY_SIZE(switch_fields) };
static const struct schema waking_schema = { .index = BUILTIN_WAKEUP,
					     .provider = "sched",
					     .name = "sched_waking",
					     .fields = waking_fields,
					     .field_count = ARRAY_SIZE(waking_fields) };

/* A thread's state according to the switches that have been written so far. */
struct written_state {
	bool known, on_cpu;
	uint32_t cpu;
};

struct perf_file {
	bool is_pipe;
	struct buf pending, raw;
	VEC(uint64_t) chain;
	VEC(struct perf_event_attr) types; /* a type's id is its index plus 1 */
	VEC(uint32_t) type_ids;		   /* by schema index */
	perf_tracepoint_list tracepoints;
	struct perf_symbols symbols;
	struct map mapped; /* the pairs of pid and symbol batch that have had an MMAP record */
	VEC(struct written_state) threads; /* by thread index */
	uint64_t data_size, samples, tracing_data_total;
};

static size_t begin_record(struct perf_file *f, uint32_t type)
{
	buf_bytes(&f->pending,
		  &(struct perf_event_header){
			  type, type < RECORD_ATTRIBUTES ? PERF_RECORD_MISC_USER : 0, 0 },
		  sizeof(struct perf_event_header));
	return f->pending.len - sizeof(struct perf_event_header);
}

static void align(struct buf *out, size_t start)
{
	while ((out->len - start) % 8)
		buf_u8(out, 0);
}

static void end_record(struct perf_file *f, size_t start)
{
	align(&f->pending, start);
	buf_patch(&f->pending, start + offsetof(struct perf_event_header, size),
		  f->pending.len - start, 2);
}

static void put_sample_id(struct buf *out, const struct record *at)
{
	buf_u32(out, at->pid);
	buf_u32(out, at->tid);
	buf_u64(out, at->time);
	buf_u64(out, at->cpu == CPU_UNKNOWN ? 0 : at->cpu);
}

/* Ends a record other than a sample. It first appends `text`, unless that is NULL. */
static void end_side_record(struct perf_file *f, size_t start, const char *text,
			    const struct record *at)
{
	if (text)
		buf_bytes(&f->pending, text, strlen(text) + 1);
	align(&f->pending, start);
	put_sample_id(&f->pending, at);
	buf_u64(&f->pending, 1);
	end_record(f, start);
}

static void put_attr_record(struct perf_file *f, uint32_t id, bool is_tracepoint)
{
	size_t start = begin_record(f, RECORD_ATTRIBUTES);
	auto_vec struct buf data = { 0 };

	buf_bytes(&f->pending, vec_last(&f->types), PERF_ATTR_SIZE_VER5);
	buf_u64(&f->pending, id);
	end_record(f, start);
	if (!is_tracepoint)
		return;
	/*
	 * perf expects one tracing-data record. It accepts more, but never resets its count of the
	 * bytes that it has read from them, and checks both the size and the padding against that
	 * running total.
	 */
	perf_tracing_data(&(perf_tracepoint_list){ vec_last(&f->tracepoints), 1, 1 }, &data);
	f->tracing_data_total += data.len;
	size_t padding = -f->tracing_data_total % 8;
	memset(buf_extend(&data, padding), 0, padding);
	start = begin_record(f, RECORD_TRACING_DATA);
	buf_u32(&f->pending, f->tracing_data_total + padding);
	end_record(f, start);
	buf_bytes(&f->pending, data.at, data.len);
}

static uint32_t type_id(struct report *report, const struct schema *schema)
{
	struct perf_file *f = report->state;
	uint32_t *id = vec_slot(&f->type_ids, schema->index);
	bool is_tracepoint = schema->builtin != BUILTIN_SAMPLE;

	if (*id)
		return *id;
	*id = f->types.len + 1;
	vec_push(&f->types,
		 (struct perf_event_attr){
			 .type = is_tracepoint ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE,
			 .size = PERF_ATTR_SIZE_VER5,
			 .config = is_tracepoint ? *id : PERF_COUNT_SW_CPU_CLOCK,
			 .sample_period = 1,
			 .sample_type = SAMPLE_ITEMS | (is_tracepoint ? PERF_SAMPLE_RAW : 0),
			 .sample_id_all = 1,
		 });
	if (is_tracepoint) {
		vec_push(&f->tracepoints, perf_tracepoint_describe(schema, *id));
		/*
		 * Move the kernel's own scheduler events to another system. perf sched must find
		 * ours under these names, because the kernel's lack most switch-ins.
		 */
		if (schema->format && report->analysis->model.has_states &&
		    strcmp(schema->provider, "sched") == 0 &&
		    (strcmp(schema->name, "sched_switch") == 0 ||
		     text_starts(schema->name, "sched_wak")))
			replace_string(&vec_last(&f->tracepoints)->system, "kernel_sched");
	}
	if (f->is_pipe)
		put_attr_record(f, *id, is_tracepoint);
	return *id;
}

static struct error *map_stack(struct perf_file *f, const struct record *record)
{
	f->chain.len = 0;
	vec_push(&f->chain, (uint64_t)PERF_CONTEXT_USER);
	for (uint32_t i = 0; i < record->stack.depth; i++) {
		uint64_t address;
		bool added;
		TRY(perf_symbols_address(&f->symbols, stack_function(record->stack, i), &address));
		vec_push(&f->chain, address);
		const struct symbol_batch *batch = perf_symbols_batch(&f->symbols, address);
		map_intern(&f->mapped, (const uint64_t[]){ record->pid, batch->start }, 16, 0,
			   &added);
		if (!added)
			continue;
		size_t start = begin_record(f, PERF_RECORD_MMAP);
		buf_bytes(&f->pending,
			  (const uint64_t[]){ (uint64_t)record->tid << 32 | record->pid,
					      batch->start, BATCH_SPAN, 0 },
			  32);
		end_side_record(f, start, batch->path, record);
	}
	return NULL;
}

static struct error *put_sample(struct report *report, const struct record *record)
{
	struct perf_file *f = report->state;
	uint32_t id = type_id(report, record->schema);
	bool is_tracepoint = record->schema->builtin != BUILTIN_SAMPLE;
	struct buf *out = &f->pending;

	TRY(map_stack(f, record));
	size_t start = begin_record(f, PERF_RECORD_SAMPLE);
	buf_u64(out, id);
	buf_u64(out, record->stack.depth ? f->chain.at[1] : 0);
	put_sample_id(out, record);
	buf_u64(out, record_number(record, is_tracepoint ? "Period" : "PeriodNs") ?: 1);
	buf_u64(out, record->stack.depth ? f->chain.len : 0);
	buf_bytes(out, f->chain.at, record->stack.depth ? f->chain.len * sizeof(uint64_t) : 0);
	if (is_tracepoint) {
		perf_tracepoint_encode(record, id, &f->raw);
		while ((f->raw.len + 4) % 8)
			buf_u8(&f->raw, 0);
		buf_u32(out, f->raw.len);
		buf_bytes(out, f->raw.at, f->raw.len);
	}
	end_record(f, start);
	f->samples++;
	return NULL;
}

/* Writes a sched_switch to or from the idle task, because we do not know what else ran. */
static struct error *put_switch(struct report *report, const struct thread *thread,
				struct record at, bool in, int state)
{
	struct written_state *written =
		vec_slot(&((struct perf_file *)report->state)->threads, thread->index);
	struct switch_payload payload = { .prev_comm = "swapper",
					  .prev_pid = in ? 0 : (int32_t)thread->tid,
					  .prev_prio = 120,
					  .prev_state = state,
					  .next_comm = "swapper",
					  .next_pid = in ? (int32_t)thread->tid : 0,
					  .next_prio = 120 };

	*written =
		(struct written_state){ true, in, at.cpu == CPU_UNKNOWN ? written->cpu : at.cpu };
	memcpy(in ? payload.next_comm : payload.prev_comm, thread->name, sizeof(payload.next_comm));
	return put_sample(report, &(struct record){ .time = at.time,
						    .pid = in ? 0 : thread->pid,
						    .tid = in ? 0 : thread->tid,
						    .cpu = written->cpu,
						    .size = sizeof(payload),
						    .schema = &switch_schema,
						    .payload = &payload,
						    .stack = in ? (struct stack){ 0 } : at.stack });
}

static struct error *put_waking(struct report *report, const struct thread *thread,
				const struct record *record)
{
	struct __attribute__((packed)) {
		char comm[16];
		uint32_t pid, cpu;
	} payload = { .pid = record->tid, .cpu = record->cpu };

	memcpy(payload.comm, thread->name, sizeof(payload.comm));
	return put_sample(report, &(struct record){ .time = record->time,
						    .pid = record_number(record, "WakerPid"),
						    .tid = record_number(record, "WakerTid"),
						    .cpu = record->cpu,
						    .size = sizeof(payload),
						    .schema = &waking_schema,
						    .payload = &payload });
}

static struct error *leave_cpu(struct report *report, const struct thread *thread, uint64_t time,
			       int state)
{
	struct perf_file *f = report->state;
	return vec_slot(&f->threads, thread->index)->on_cpu ?
		       put_switch(report, thread,
				  (struct record){ .time = time, .cpu = CPU_UNKNOWN }, false,
				  state) :
		       NULL;
}

static struct error *put_thread_record(struct report *report, const struct thread *thread,
				       const struct record *record)
{
	struct perf_file *f = report->state;
	enum builtin_event builtin = record->schema->builtin;

	if (builtin == BUILTIN_THREAD_START || builtin == BUILTIN_THREAD_NAME) {
		auto_free char *name = text_printable(thread->name);
		size_t start = begin_record(f, PERF_RECORD_COMM);
		buf_u64(&f->pending, (uint64_t)record->tid << 32 | record->pid);
		name[MIN(strlen(name), 15)] = '\0';
		end_side_record(f, start, name, record);
	}
	/* A thread that has been running since before the start has no switch-in of its own. */
	if (builtin == BUILTIN_SAMPLE && report->analysis->model.has_states &&
	    !vec_slot(&f->threads, thread->index)->known)
		TRY(put_switch(report, thread, *record, true, STATE_PREEMPTED));
	if (builtin == BUILTIN_SWITCH_OUT && !vec_slot(&f->threads, thread->index)->on_cpu)
		TRY(put_switch(report, thread, *record, true, STATE_PREEMPTED));
	if (builtin == BUILTIN_SWITCH_IN || builtin == BUILTIN_SWITCH_OUT)
		return put_switch(report, thread, *record, builtin == BUILTIN_SWITCH_IN,
				  builtin == BUILTIN_SWITCH_OUT &&
						  !record_number(record, "Preempted") ?
					  STATE_SLEEPING :
					  STATE_PREEMPTED);
	if (builtin == BUILTIN_WAKEUP)
		return put_waking(report, thread, record);
	if (builtin == BUILTIN_THREAD_EXIT)
		return leave_cpu(report, thread, MIN(record->time, report->analysis->to),
				 STATE_DEAD);
	return schema_is_event(record->schema) ? put_sample(report, record) : NULL;
}

static struct error *write_pending(struct report *report)
{
	struct perf_file *f = report->state;

	if (!f->samples) /* An empty conversion must leave no file. */
		return NULL;
	if (f->is_pipe)
		TRY(perf_symbols_write(&f->symbols));
	/* perf holds back one round to sort it. Our records are in order, so end two rounds. */
	for (int round = 0; round < 2 && f->pending.len; round++)
		end_record(f, begin_record(f, RECORD_FINISHED_ROUND));
	fwrite(f->pending.at, 1, f->pending.len, report->out);
	f->data_size += f->pending.len;
	f->pending.len = 0;
	return NULL;
}

static void begin(struct report *report)
{
	struct perf_file *f = report->state;

	f->is_pipe = report->options->live || !report->output->regular;
	buf_text(&f->pending, "PERFILE2");
	buf_u64(&f->pending, f->is_pipe ? 16 : FILE_HEADER_SIZE);
	if (!f->is_pipe)
		memset(buf_extend(&f->pending, FILE_HEADER_SIZE - 16), 0, FILE_HEADER_SIZE - 16);
	/* Records other than samples need a type to belong to. */
	type_id(report, builtin_schema(BUILTIN_SAMPLE));
}

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	struct perf_file *f = report->state;

	if (!f->types.len)
		begin(report);
	if (record->schema->builtin == BUILTIN_LOST) {
		size_t start = begin_record(f, PERF_RECORD_LOST);
		buf_bytes(&f->pending, (const uint64_t[]){ 1, record_number(record, "Count") }, 16);
		end_side_record(f, start, NULL, record);
	} else if (thread) {
		TRY(put_thread_record(report, thread, record));
	} else if (schema_is_event(record->schema)) {
		TRY(put_sample(report, record));
	}
	return f->pending.len > WRITE_THRESHOLD ? write_pending(report) : NULL;
}

/*
 * Appends the table of feature sections, the features, and the event types with their ids. Then
 * fills in the file's header.
 */
static struct error *complete_file(struct report *report)
{
	struct perf_file *f = report->state;
	const uint64_t end = f->data_size, type_size = PERF_ATTR_SIZE_VER5 + 16;
	auto_vec struct buf tail = { 0 };

	buf_extend(&tail, 32);
	perf_tracing_data(&f->tracepoints, &tail);
	const uint64_t sections[] = { end + 32, tail.len - 32, end + tail.len, 8 };
	memcpy(tail.at, sections, sizeof(sections));
	buf_u32(&tail, MAX(report->analysis->info.cpus, 1));
	buf_u32(&tail, MAX(report->analysis->info.cpus, 1));
	align(&tail, 0);
	uint64_t ids = end + tail.len;
	for (size_t i = 0; i < f->types.len; i++)
		buf_u64(&tail, i + 1);
	uint64_t types = end + tail.len;
	for (size_t i = 0; i < f->types.len; i++) {
		buf_bytes(&tail, &f->types.at[i], PERF_ATTR_SIZE_VER5);
		buf_bytes(&tail, (const uint64_t[]){ ids + 8 * i, 8 }, 16);
	}
	fwrite(tail.at, 1, tail.len, report->out);
	fflush(report->out);
	const uint64_t header[] = { type_size,
				    types,
				    f->types.len * type_size,
				    FILE_HEADER_SIZE,
				    end - FILE_HEADER_SIZE,
				    0,
				    0,
				    1 << FEATURE_TRACING_DATA | 1 << FEATURE_CPU_COUNT };
	return output_write_at(report->output, header, sizeof(header), 16);
}

static struct error *finish(struct report *report)
{
	struct perf_file *f = report->state;

	if (!f->samples) {
		report->missing = xstrdup("The trace has no events.");
		return NULL;
	}
	vec_each(thread, &report->analysis->model.threads)
		TRY(leave_cpu(report, *thread, report->analysis->to, STATE_PREEMPTED));
	TRY(write_pending(report));
	TRY(perf_symbols_write(&f->symbols));
	if (f->symbols.directory)
		report->remark =
			xasprintf("The symbol files that perf needs for this data are in %s.",
				  f->symbols.directory);
	return f->is_pipe ? NULL : complete_file(report);
}

static void deinit(struct report *report)
{
	struct perf_file *f = report->state;

	vec_each(tracepoint, &f->tracepoints) {
		free(tracepoint->system);
		free(tracepoint->format);
	}
	vec_free(&f->tracepoints);
	vec_free(&f->pending);
	vec_free(&f->raw);
	vec_free(&f->chain);
	vec_free(&f->types);
	vec_free(&f->type_ids);
	vec_free(&f->threads);
	map_clear(&f->mapped);
	perf_symbols_deinit(&f->symbols);
}

const struct report_kind perf_export = {
	.name = "perf",
	.wants_raw_frames = true, /* perf can find their names itself, by the build id. */
	.state_size = sizeof(struct perf_file),
	.views = 1U << VIEW_STATES,
	.finish = finish,
	.deinit = deinit,
	.record = on_record,
	.flush = write_pending,
};
