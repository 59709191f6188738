#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/symbol_query.h"
#include "pipeline/cpu_time.h"
#include "pipeline/emit.h"
#include "pipeline/eventpipe_input.h"
#include "pipeline/lock_scanner.h"
#include "pipeline/off_cpu_sampler.h"
#include "pipeline/perf_input.h"
#include "pipeline/processes.h"
#include "pipeline/throttling.h"

/* How long records stay in the reorder buffer. A runtime flushes its events about every 100 ms. */
#define REORDER_DELAY (400 * MILLISECOND)
/* The longest delay for a lagging stream. Beyond it, an up-to-date file matters more than order. */
#define MAX_REORDER_DELAY (1400 * MILLISECOND)
/* While so many streamed events are pending, and for a second after, the delay is the least that
 * works. */
#define FLOOD_RECORDS 110000
#define FLOOD_DELAY (130 * MILLISECOND)
#define STREAM_IDLE_TIME (200 * MILLISECOND)
/*
 * How long records wait for a rundown. With several processes, the wait also ends once the rundown
 * has been silent for SHARED_RUNDOWN_WAIT.
 */
#define RUNDOWN_WAIT (40 * SECOND)
#define SHARED_RUNDOWN_WAIT (5 * SECOND)
#define FREE_INTERVAL (500 * MILLISECOND)
/* How long old names are kept, so that a late record can still be named. */
#define NAMES_KEPT_FOR (2 * SECOND)
#define LIMITS_INTERVAL (90 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)
/*
 * A gap this long between ticks means that we were stopped, and the streams have yet to catch up.
 */
#define INTERRUPTION (300 * MILLISECOND)

/* Once the reorder buffer holds this many bytes, records are emitted early. */
#define REORDER_LIMIT (192 * MIB)
/*
 * Records are emitted before each flush, or when this many more bytes are pending. Emitting many at
 * once keeps the tables in the CPU's cache.
 */
#define EMIT_BATCH (8 * MIB)

static const char *ask_kernel(void *context, uint64_t address)
{
	return symbol_query_run(context, address);
}

struct pipeline *pipeline_new(const struct pipeline_params *params)
{
	struct pipeline *p = xcalloc(1, sizeof(*p));

	p->params = *params;
	p->tick = p->emitted_time = params->info.start;
	p->end = NEVER;
	images_init(&p->images, &params->tables->frames, params->symbol_directories);
	p->symbol_query = params->may_use_bpf ? symbol_query_open() : NULL;
	p->images.kernel.ask = p->symbol_query ? ask_kernel : NULL;
	p->images.kernel.context = p->symbol_query;
	return p;
}

static bool should_wait_for_rundown(const struct pipeline *p,
				    const struct pipeline_process *process)
{
	uint64_t heard_at = MAX(process->attached_at, process->streams[SESSION_RUNDOWN].active_at);

	return process->awaits_rundown && p->tick < process->attached_at + RUNDOWN_WAIT &&
	       (p->params.single_process || p->tick < heard_at + SHARED_RUNDOWN_WAIT);
}

/* Returns the time up to which no more records are expected. */
static uint64_t watermark(const struct pipeline *p)
{
	uint64_t limit =
		p->tick - MIN(p->tick, p->tick < p->flooded_until ? FLOOD_DELAY : REORDER_DELAY);

	if (p->tick < p->paused_until)
		return 0;
	vec_each(runtime, &p->runtimes) {
		const struct pipeline_process *process = *runtime;
		if (should_wait_for_rundown(p, process))
			limit = MIN(limit, process->attached_at -
						   MIN(process->attached_at, REORDER_DELAY));
		for (const struct stream *s = process->streams;
		     s < process->streams + SESSION_ROLES; s++) {
			if (s->reader && p->tick - s->active_at < STREAM_IDLE_TIME)
				limit = MIN(limit, MAX(s->sorted_until,
						       p->tick - MIN(p->tick, MAX_REORDER_DELAY)));
		}
	}
	return limit;
}

static void emit_until(struct pipeline *p, uint64_t limit)
{
	for (struct pending_record *pending;
	     (pending = reorder_take(p, p->arena.bytes > REORDER_LIMIT ? NEVER : limit));) {
		emit_pending(p, pending);
		reorder_free(p, pending);
	}
}

static void advance(struct pipeline *p)
{
	struct sink *sink = p->params.sink;
	uint64_t limit = watermark(p);

	emit_until(p, limit);
	p->bytes_after_emit = p->arena.bytes;
	if (sink->advance && p->begun && !p->failure && p->end == NEVER) {
		p->emitted_time = MAX(p->emitted_time, limit);
		pipeline_set_in_sink(p, true);
		p->failure = sink->advance(sink, p->emitted_time);
		pipeline_set_in_sink(p, false);
	}
}

static void flush(struct pipeline *p)
{
	struct sink *sink = p->params.sink;

	pipeline_set_in_sink(p, true);
	if (p->begun && !p->failure && sink->flush)
		p->failure = sink->flush(sink);
	pipeline_set_in_sink(p, false);
	p->flushed_at = p->tick;
	log_debug(
		DEBUG_PIPELINE,
		"flushed, %s behind; %s are queued and %s pending, of which %s are deferred stacks",
		format_time(p->tick - MIN(p->tick, p->emitted_time)).text,
		format_size(p->params.queue->bytes).text, format_size(p->arena.bytes).text,
		format_size(p->deferred_bytes).text);
}

static void add_process(struct pipeline *p, const struct process_message *info)
{
	struct pipeline_process *process = processes_add(p, info);

	/* Skip a process that joins later: it was noticed because it ran. */
	if (p->params.reads_threads && !process->was_forked &&
	    process->added_at == p->params.info.start)
		off_cpu_note_blocked_threads(process);
}

static void remove_process(struct pipeline_process *process)
{
	eventpipe_input_forget(process);
	emit_forget_threads(process, NEVER);
	off_cpu_forget(process);
	throttling_forget(process);
	processes_remove(process);
}

static void give_notice(struct pipeline *p, char *owned_text)
{
	auto_free char *text = owned_text;

	reorder_add_builtin(p, BUILTIN_NOTICE, p->tick, NULL, 0, VALUES(TEXT(text)));
}

/* Gives a notice, once, for each table of names that has reached its limit. */
static void note_full_tables(struct pipeline *p)
{
	for (char *text; (text = tables_next_notice(p->params.tables));)
		give_notice(p, text);
	map_each(struct pipeline_process, process, &p->processes) {
		if (process->noted_full_methods || !address_space_methods(process->space)->was_full)
			continue;
		process->noted_full_methods = true;
		give_notice(p, xasprintf("The methods of process %d have reached their limit of "
					 "%zu MiB. Further ones have no names.",
					 process->pid, MAX_METHOD_BYTES / MIB));
	}
}

/* Frees the names, threads and processes that no record needs any more. */
static void free_unused(struct pipeline *p)
{
	uint64_t horizon = p->emitted_time - MIN(p->emitted_time, NAMES_KEPT_FOR);

	p->freed_at = p->tick;
	note_full_tables(p);
	map_each(struct pipeline_process, process, &p->processes) {
		address_space_advance(process->space, horizon);
		emit_forget_threads(process, horizon);
		if (process->forgotten && !process->pending)
			remove_process(process);
	}
	images_trim(&p->images);
}

static void on_tick(struct pipeline *p, uint64_t time)
{
	if (time - p->limits_read_at >= LIMITS_INTERVAL && time < p->end) {
		throttling_poll(p, time);
		cpu_time_poll(p);
	}
	if (time - p->tick > INTERRUPTION && p->paused_until + INTERRUPTION < p->tick)
		p->paused_until = time + REORDER_DELAY;
	p->tick = time;
	p->has_ticked = true;
	bool flush_is_due = p->tick - p->flushed_at >= FLUSH_INTERVAL;
	if (flush_is_due || p->arena.bytes > p->bytes_after_emit + EMIT_BATCH)
		advance(p);
	if (p->params.wait_samples && time >= p->next_wait_samples && time < p->end)
		off_cpu_sample(p);
	if (time >= p->next_lock_scan && time < p->end)
		lock_scanner_scan(p, time, false);
	if (p->tick - p->freed_at >= FREE_INTERVAL)
		free_unused(p);
	if (flush_is_due)
		flush(p);
}

static void emit_builtin(struct pipeline *p, enum builtin_event builtin,
			 const union field_value *values)
{
	struct record record =
		builtin_record(builtin, MAX(p->end, p->emitted_time), 0, 0, &p->payload, values);
	emit_record(p, &record);
}

static void finish(struct pipeline *p)
{
	emit_until(p, NEVER);
	vec_each(runtime, &p->runtimes)
		emit_last_estimates(*runtime, MAX(p->end, p->emitted_time));
	if (p->unmapped_events) {
		auto_free char *text =
			xasprintf("%lu runtime events have thread id 0: their threads ended before "
				  "we could translate their ids from the container's.",
				  p->unmapped_events);
		emit_builtin(p, BUILTIN_NOTICE, VALUES(TEXT(text)));
	}
	struct record quality =
		stack_quality_record(&p->quality, MAX(p->end, p->emitted_time), &p->payload);
	emit_record(p, &quality);
	emit_builtin(p, BUILTIN_END, VALUES(TEXT(p->end_reason)));
	flush(p);
}

static void add_record(struct pipeline *p, const struct record *record)
{
	if (record->schema->builtin == BUILTIN_END) {
		p->end = record->time;
		throttling_poll(p, p->end);
		cpu_time_poll(p);
		lock_scanner_scan(p, p->end, true);
		p->end_reason = record_text(record, "Reason");
		return;
	}
	struct pipeline_process *process = processes_find(p, record->pid);
	if (process && record->schema->builtin == BUILTIN_PROCESS_EXIT)
		cpu_time_stop(process);
	reorder_add(p, process, record);
}

/* Takes over the message. Returns false after the last one. */
static bool handle(struct pipeline *p, struct message *message)
{
	if (message->type == MESSAGE_KERNEL) {
		perf_input_add(p, message);
		return true;
	}
	if (message->type == MESSAGE_IN_RING) {
		perf_input_add_in_ring(p, message);
		return true;
	}
	auto_free struct message *owned = message;
	switch (owned->type) {
	case MESSAGE_RECORD:
		owned->record.time = owned->record.time ?: p->params.info.start;
		add_record(p, &owned->record);
		break;
	case MESSAGE_PROCESS:
		add_process(p, &owned->about);
		break;
	case MESSAGE_ATTACH:
		processes_attach(map_find_id(&p->processes, owned->about.serial), &owned->about);
		break;
	case MESSAGE_FORGET:
		((struct pipeline_process *)map_find_id(&p->processes, owned->about.serial))
			->forgotten = true;
		break;
	case MESSAGE_STREAM:
		eventpipe_input_add(map_find_id(&p->processes, owned->about.serial), owned);
		if (p->streamed_pending > FLOOD_RECORDS)
			p->flooded_until = p->tick + SECOND;
		emit_until(p, p->tick < p->flooded_until ? watermark(p) : 0);
		break;
	case MESSAGE_SCHEDULING:
		perf_input_add_scheduling(p, owned);
		break;
	case MESSAGE_TICK:
		on_tick(p, owned->time);
		break;
	case MESSAGE_FINISH:
		finish(p);
		return false;
	default:
		return false;
	}
	return true;
}

static void *run(void *context)
{
	struct pipeline *p = context;

	p->tid = gettid();
	for (bool more = true; more;) {
		for (struct message *message = queue_take(p->params.queue), *next; message;
		     message = next) {
			next = message->next;
			if (next) {
				prefetch_bytes(next->next, next->next ? sizeof(*next) : 0);
				perf_input_prefetch(p, next);
			}
			queue_consumed(p->params.queue, message);
			more &= handle(p, message);
		}
		p->failed = p->failure != NULL;
	}
	return NULL;
}

struct error *pipeline_start(struct pipeline *p)
{
	int errnum = pthread_create(&p->thread, NULL, run, p);

	if (!errnum)
		pthread_getcpuclockid(p->thread, &p->cpu_clock);
	return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}

bool pipeline_failed(const struct pipeline *p)
{
	return p->failed;
}

bool pipeline_is_reading_threads(const struct pipeline *p)
{
	return p->params.reads_threads && !p->has_ticked;
}

uint64_t pipeline_progress(const struct pipeline *p)
{
	return p->in_sink ? 0 : clock_read(p->cpu_clock);
}

pid_t pipeline_thread_id(const struct pipeline *p)
{
	return p->tid;
}

bool pipeline_await_end(struct pipeline *p, uint64_t timeout)
{
	uint64_t deadline = clock_read(CLOCK_REALTIME) + timeout;

	return pthread_timedjoin_np(p->thread, NULL,
				    &(struct timespec){ (time_t)(deadline / SECOND),
							(long)(deadline % SECOND) }) == 0;
}

struct error *pipeline_result(struct pipeline *p)
{
	return p->failure;
}

void pipeline_free(struct pipeline *p)
{
	if (!p)
		return;
	for (struct pending_record *pending; (pending = reorder_take(p, NEVER));)
		reorder_free(p, pending);
	arena_deinit(&p->arena);
	map_each(struct pipeline_process, process, &p->processes)
		remove_process(process);
	map_clear(&p->processes);
	map_clear(&p->by_pid);
	map_clear(&p->cgroups);
	vec_free(&p->runtimes);
	images_deinit(&p->images);
	symbol_query_close(p->symbol_query);
	merge_deinit(&p->merge);
	vec_free(&p->frames);
	vec_free(&p->payload);
	request_decoder_deinit(&p->request_decoder);
	vec_free(&p->own_schemas);
	vec_free(&p->redacted);
	free(p->end_reason);
	free(p);
}
