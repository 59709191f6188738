#include "nettrace/writer.h"

#include "base/clock.h"
#include "base/text.h"
#include "clr/schemas.h"
#include "nettrace/addresses.h"
#include "nettrace/format.h"
#include "trace/builtin_events.h"

#define WRITE_THRESHOLD MIB
#define END_MARKER_SIZE 4
#define MAX_CPUS 8192

struct writer_thread {
	uint32_t pid, cpu;
	uint64_t off_since; /* 0 while it runs */
	location_list off_stack;
	uint64_t unwritten_ns; /* CPU time below a millisecond, carried to the next sample */
};

struct writer {
	struct sink sink;
	struct output *output;
	bool sample_profiler;
	struct derived out;
	struct addresses addresses;
	struct buf blocks;
	VEC(uint32_t) metadata_ids; /* by schema index */
	/* Maps a provider and an event id to the first schema that used them. */
	struct map layouts;
	struct map threads;
	uint64_t sample_period;
	VEC(uint32_t) tid_on_cpu; /* by CPU, the thread of its last cswitch event */
};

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
		*id = encoder_define_schema(w->out.encoder, record->schema,
					    event_id(w, record->schema));
	encoder_event(w->out.encoder, record, *id,
		      addresses_stack_id(&w->addresses, &w->out, record->stack, record));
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
	uint32_t stack = addresses_stack_id(&w->addresses, &w->out, record->stack, record);
	buf_u32(&w->out.payload, type);
	derived_put(&w->out, DERIVED_THREAD_SAMPLE, record, stack);
}

/*
 * Writes a CPU sample. PerfView reads its value as whole milliseconds, so the remainder is carried
 * to the thread's next sample to keep the totals right.
 */
static void put_sample(struct writer *w, const struct record *record)
{
	struct writer_thread *thread = thread_of(w, record);
	uint64_t period = cursor_peek(record_payload(record), 0, sizeof(period));
	uint32_t stack = addresses_stack_id(&w->addresses, &w->out, record->stack, record);

	if (period != w->sample_period) {
		w->sample_period = period;
		buf_varint(&w->out.payload, period);
		derived_put(&w->out, DERIVED_SAMPLE_PERIOD, record, 0);
	}
	thread->unwritten_ns += period;
	buf_varint(&w->out.payload, thread->unwritten_ns / MILLISECOND);
	thread->unwritten_ns %= MILLISECOND;
	derived_put(&w->out, DERIVED_CPU, record, stack);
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
	encoder_prepare(w->out.encoder);
	uint32_t stack =
		addresses_stack_id(&w->addresses, &w->out, stack_of(&thread->off_stack), &at);
	buf_varint(&w->out.payload, time - thread->off_since);
	derived_put(&w->out, DERIVED_CSWITCH, &at, stack);
	if (at.cpu < MAX_CPUS)
		*vec_slot(&w->tid_on_cpu, at.cpu) = at.tid;
	at.stack = stack_of(&thread->off_stack);
	put_thread_sample(w, &at, SAMPLED_MANAGED);
	thread->off_since = 0;
}

/*
 * If PerfView meets a sample on a CPU for which it has seen no cswitch of that thread, it starts
 * the previous thread's wait only then, and takes the time before for CPU time. That would happen
 * with a new thread, and with a sample that comes just before its switch-in is recorded.
 */
static void switch_to_sampled_thread(struct writer *w, const struct record *sample)
{
	if (!w->tid_on_cpu.len || sample->cpu >= MAX_CPUS ||
	    *vec_slot(&w->tid_on_cpu, sample->cpu) == sample->tid)
		return;

	struct writer_thread *thread = thread_of(w, sample);

	thread->cpu = sample->cpu;
	if (!thread->off_since)
		location_list_set(&thread->off_stack, sample->stack);
	thread->off_since = thread->off_since ?: sample->time;
	end_wait(w, thread, sample->time);
}

static void note_switch(struct writer *w, const struct record *record)
{
	struct writer_thread *thread = thread_of(w, record);

	thread->cpu = record->cpu == CPU_UNKNOWN ? 0 : record->cpu;
	if (record->schema->builtin == BUILTIN_SWITCH_IN) {
		end_wait(w, thread, record->time);
	} else {
		/* An AlreadyWaiting may only bring the stack that the switch-out lacked. */
		if (record->schema->builtin == BUILTIN_SWITCH_OUT || !thread->off_since)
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

static void derive(struct writer *w, const struct record *record)
{
	switch (record->schema->builtin) {
	case BUILTIN_PROCESS: {
		auto_free char *name = record_text(record, "Name");
		buf_varint(&w->out.payload, record->pid);
		derived_put_string(&w->out.payload, name);
		derived_put_string(&w->out.payload, "Unknown");
		derived_put(&w->out, DERIVED_PROCESS, record, 0);
		break;
	}
	case BUILTIN_PROCESS_EXIT:
		if (!w->sample_profiler) /* dotnet-trace would charge it the whole recording */
			derived_put(&w->out, DERIVED_PROCESS_EXIT, record, 0);
		addresses_forget_process(&w->addresses, record->pid);
		break;
	case BUILTIN_THREAD_EXIT:
		forget_thread(w, thread_of(w, record));
		break;
	case BUILTIN_ALREADY_WAITING:
	case BUILTIN_SWITCH_OUT:
	case BUILTIN_SWITCH_IN:
		note_switch(w, record);
		break;
	case BUILTIN_SAMPLE:
		switch_to_sampled_thread(w, record);
		break;
	case BUILTIN_LOST:
		encoder_skip(w->out.encoder, record_number(record, "Count"));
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
	encoder_prepare(w->out.encoder);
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

	w->out.encoder = encoder_new(&w->blocks, info);
	return NULL;
}

static struct error *flush(struct sink *sink)
{
	struct writer *w = container_of(sink, struct writer, sink);

	if (w->out.encoder)
		encoder_flush(w->out.encoder);
	return write_blocks(w);
}

uint64_t nettrace_writer_size(const struct sink *sink)
{
	const struct writer *w = container_of(sink, struct writer, sink);
	return w->output->size + w->blocks.len +
	       (w->out.encoder ? encoder_pending(w->out.encoder) : 0);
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
	addresses_deinit(&w->addresses);
	map_clear(&w->layouts);
	encoder_free(w->out.encoder);
	vec_free(&w->blocks);
	vec_free(&w->out.payload);
	vec_free(&w->metadata_ids);
	vec_free(&w->tid_on_cpu);
	free(w);
}
