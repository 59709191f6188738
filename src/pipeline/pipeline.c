#include "base/clock.h"
#include "pipeline/state.h"

/* A runtime sends what it has buffered about every 100 ms. */
#define HOLD (400 * MILLISECOND)
/* For a stream that is behind. Beyond this, having the file up to date matters more than order. */
#define LONGEST_HOLD (1400 * MILLISECOND)
#define STREAM_IS_ACTIVE (200 * MILLISECOND)
/* For a silent runtime to list its methods: if it is the only one, and if others would wait too. */
#define RUNDOWN_WAIT (40 * SECOND)
#define SHARED_RUNDOWN_WAIT (5 * SECOND)
#define TIDY_INTERVAL (500 * MILLISECOND)
#define LIMITS_INTERVAL (90 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)
/*
 * A gap this long between ticks means that we were stopped, and the streams have yet to catch up.
 */
#define INTERRUPTION (300 * MILLISECOND)

/* Past the first, shelved stacks lose their copies. Past the second, records leave early. */
#define COPIES_LIMIT (64 * MIB)
#define MERGE_LIMIT (192 * MIB)
/* Records leave before each flush, or after this much: many at once keep the tables cached. */
#define RELEASE_BATCH (8 * MIB)
#define PREFETCHED_RECORD KIB

struct pending_record *pipeline_hold(struct pipeline *p, struct process *process,
				     const struct record *record, struct address_list addresses)
{
	size_t raw = addresses.len * sizeof(*addresses.at);
	struct pending_record *pending =
		arena_alloc(&p->arena, sizeof(*pending) + raw + record_extent(record));
	uint8_t *at = (uint8_t *)pending->data;

	*pending = (struct pending_record){ .node.time = record->time,
					    .record = *record,
					    .process = process };
	pending->addresses =
		(struct address_list){ move_bytes(&at, addresses.at, raw), addresses.len };
	record_move(&pending->record, at);
	if (process)
		process->pending++;
	merge_push(&p->merge, &pending->node);
	return pending;
}

void pipeline_hold_builtin(struct pipeline *p, enum builtin_event builtin, uint64_t time,
			   struct process *process, uint32_t tid, const union field_value *values)
{
	struct record record =
		builtin_record(builtin, time, process ? process->pid : 0, tid, &p->payload, values);
	pipeline_hold(p, process, &record, (struct address_list){ 0 });
}

void pipeline_note_loss(struct pipeline *p, uint64_t time, const char *source, uint64_t count)
{
	pipeline_hold_builtin(p, BUILTIN_LOST, MAX(time, p->released), NULL, 0,
			      VALUES(TEXT(source), NUMBER(count)));
}

struct deferred_stack *pipeline_defer(struct pipeline *p, struct process *process,
				      const struct raw_stack *stack, uint64_t time)
{
	struct deferred_stack deferred = unwind_defer(process->unwinder, stack, time);
	size_t outer = deferred.outer.depth * sizeof(*deferred.outer.frames);

	if (p->deferred_bytes > COPIES_LIMIT)
		deferred.raw.copy.len = MIN(deferred.raw.copy.len, SHORT_COPY);
	struct deferred_stack *kept =
		arena_alloc(&p->arena, sizeof(*kept) + outer + raw_stack_extent(&deferred.raw));
	uint8_t *at = (uint8_t *)(kept + 1);
	*kept = deferred;
	kept->outer.frames = move_bytes(&at, deferred.outer.frames, outer);
	raw_stack_move(&kept->raw, at);
	p->deferred_bytes += raw_stack_extent(&kept->raw);
	return kept;
}

void pipeline_free_deferred(struct pipeline *p, struct deferred_stack *deferred)
{
	if (!deferred)
		return;
	p->deferred_bytes -= raw_stack_extent(&deferred->raw);
	arena_free(&p->arena, deferred);
}

struct pipeline *pipeline_new(const struct pipeline_config *config)
{
	struct pipeline *p = xcalloc(1, sizeof(*p));

	p->config = *config;
	p->tick = p->released = config->info.start;
	p->end = NEVER;
	images_init(&p->images, &config->tables->frames, config->symbol_directories);
	return p;
}

static bool is_worth_waiting_for(const struct pipeline *p, const struct process *process)
{
	uint64_t heard_at = MAX(process->attached_at, process->streams[SESSION_RUNDOWN].active_at);

	return process->awaits_rundown && p->tick < process->attached_at + RUNDOWN_WAIT &&
	       (p->config.single_process || p->tick < heard_at + SHARED_RUNDOWN_WAIT);
}

/* The time up to which no more records are expected. */
static uint64_t watermark(const struct pipeline *p)
{
	uint64_t limit = p->tick - MIN(p->tick, HOLD);

	if (p->tick < p->paused_until)
		return 0;
	vec_each(runtime, &p->runtimes) {
		const struct process *process = *runtime;
		if (is_worth_waiting_for(p, process))
			limit = MIN(limit, process->attached_at - MIN(process->attached_at, HOLD));
		for (const struct stream *s = process->streams;
		     s < process->streams + SESSION_ROLES; s++) {
			if (s->reader && p->tick - s->active_at < STREAM_IS_ACTIVE)
				limit = MIN(limit, MAX(s->sorted_until,
						       p->tick - MIN(p->tick, LONGEST_HOLD)));
		}
	}
	return limit;
}

static struct pending_record *take_pending(struct pipeline *p, uint64_t limit)
{
	struct merge_node *node = merge_pop(&p->merge, limit);

	if (node && node->next)
		prefetch_bytes(node->next, PREFETCHED_RECORD);
	return node ? container_of(node, struct pending_record, node) : NULL;
}

static void free_pending(struct pipeline *p, struct pending_record *pending)
{
	if (pending->process)
		pending->process->pending--;
	pipeline_free_deferred(p, pending->deferred);
	arena_free(&p->arena, pending);
}

static void release_until(struct pipeline *p, uint64_t limit)
{
	for (struct pending_record *pending;
	     (pending = take_pending(p, p->arena.bytes > MERGE_LIMIT ? NEVER : limit));) {
		pipeline_release(p, pending);
		free_pending(p, pending);
	}
}

static void advance(struct pipeline *p)
{
	struct sink *sink = p->config.sink;
	uint64_t limit = watermark(p);

	release_until(p, limit);
	p->bytes_after_release = p->arena.bytes;
	if (sink->advance && p->begun && !p->failure && p->end == NEVER) {
		p->released = MAX(p->released, limit);
		pipeline_set_in_sink(p, true);
		p->failure = sink->advance(sink, p->released);
		pipeline_set_in_sink(p, false);
	}
}

static void flush(struct pipeline *p)
{
	struct sink *sink = p->config.sink;

	pipeline_set_in_sink(p, true);
	if (p->begun && !p->failure && sink->flush)
		p->failure = sink->flush(sink);
	pipeline_set_in_sink(p, false);
	p->flushed_at = p->tick;
}

static void note_throttling(struct pipeline *p, uint64_t time)
{
	p->limits_read_at = time;
	map_each(struct process, process, &p->processes) {
		vec_each(limit, &process->cpu_limits.limits) {
			struct throttling more = cpu_limit_poll(limit);
			if (more.periods || more.ns)
				pipeline_hold_builtin(p, BUILTIN_THROTTLED, time, process, 0,
						      VALUES(NUMBER(more.periods), NUMBER(more.ns),
							     NUMBER(limit->quota_ns),
							     NUMBER(limit->period_ns)));
		}
	}
}

static void on_tick(struct pipeline *p, uint64_t time)
{
	if (time - p->limits_read_at >= LIMITS_INTERVAL && time < p->end)
		note_throttling(p, time);
	if (time - p->tick > INTERRUPTION && p->paused_until + INTERRUPTION < p->tick)
		p->paused_until = time + HOLD;
	p->tick = time;
	bool flush_is_due = p->tick - p->flushed_at >= FLUSH_INTERVAL;
	if (flush_is_due || p->arena.bytes > p->bytes_after_release + RELEASE_BATCH)
		advance(p);
	if (p->config.wait_samples && time >= p->next_wait_samples && time < p->end)
		pipeline_sample_waits(p);
	if (p->tick - p->tidied_at >= TIDY_INTERVAL)
		pipeline_tidy(p);
	if (flush_is_due)
		flush(p);
}

static void emit_builtin(struct pipeline *p, enum builtin_event builtin,
			 const union field_value *values)
{
	struct record record =
		builtin_record(builtin, MAX(p->end, p->released), 0, 0, &p->payload, values);
	pipeline_emit(p, &record);
}

static void finish(struct pipeline *p)
{
	release_until(p, NEVER);
	if (p->unmapped_events) {
		auto_free char *text =
			xasprintf("%lu runtime events have thread id 0: their threads ended before "
				  "we could translate their ids from the container's.",
				  p->unmapped_events);
		emit_builtin(p, BUILTIN_NOTICE, VALUES(TEXT(text)));
	}
	struct record quality =
		stack_quality_record(&p->quality, MAX(p->end, p->released), &p->payload);
	pipeline_emit(p, &quality);
	emit_builtin(p, BUILTIN_END, VALUES(TEXT(p->end_reason)));
	flush(p);
}

/* Takes over the message. Returns false after the last one. */
static bool handle(struct pipeline *p, struct message *message)
{
	if (message->type == MESSAGE_KERNEL) {
		pipeline_on_kernel(p, message);
		return true;
	}
	if (message->type == MESSAGE_IN_RING) {
		pipeline_on_in_ring(p, message);
		return true;
	}
	auto_free struct message *owned = message;
	switch (owned->type) {
	case MESSAGE_RECORD:
		owned->record.time = owned->record.time ?: p->config.info.start;
		if (owned->record.schema->builtin == BUILTIN_END) {
			p->end = owned->record.time;
			note_throttling(p, p->end);
			p->end_reason = record_text(&owned->record, "Reason");
			break;
		}
		pipeline_hold(p, pipeline_process(p, owned->record.pid), &owned->record,
			      (struct address_list){ 0 });
		break;
	case MESSAGE_PROCESS:
		pipeline_add_process(p, &owned->about);
		break;
	case MESSAGE_ATTACH:
		process_attach(map_find_id(&p->processes, owned->about.serial), &owned->about);
		break;
	case MESSAGE_FORGET:
		((struct process *)map_find_id(&p->processes, owned->about.serial))->forgotten =
			true;
		break;
	case MESSAGE_STREAM:
		pipeline_on_stream(map_find_id(&p->processes, owned->about.serial), owned);
		release_until(p, 0);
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

	for (bool more = true; more;) {
		for (struct message *message = queue_take(p->config.queue), *next; message;
		     message = next) {
			next = message->next;
			if (next) {
				prefetch_bytes(next->next, next->next ? sizeof(*next) : 0);
				pipeline_expect(p, next);
			}
			queue_consumed(p->config.queue, message);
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

uint64_t pipeline_progress(const struct pipeline *p)
{
	return p->in_sink ? 0 : clock_read(p->cpu_clock);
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
	for (struct pending_record *pending; (pending = take_pending(p, NEVER));)
		free_pending(p, pending);
	arena_deinit(&p->arena);
	map_each(struct process, process, &p->processes)
		process_free(process);
	vec_free(&p->runtimes);
	images_deinit(&p->images);
	merge_deinit(&p->merge);
	vec_free(&p->frames);
	vec_free(&p->payload);
	free(p->end_reason);
	free(p);
}
