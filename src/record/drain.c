#include "record/drain.h"

#include "base/clock.h"
#include "base/log.h"

#define FULL_COPIES_LIMIT (QUEUE_LIMIT / 8 * 3)
/* CPU samples may take this much however full the queue is, half of it with whole stack copies. */
#define SAMPLES_RESERVE (8 * MIB)

static size_t limit_for(enum ring_class class)
{
	if (class == RING_TASKS)
		return QUEUE_LIMIT;
	return QUEUE_LIMIT / 8 *
	       (class == RING_SWITCHES || class == RING_WAKEUPS ? 7 :
		class == RING_SAMPLES				? 6 :
								  5);
}

static bool is_wanted(struct drain *drain, const struct kernel_event *event)
{
	/* Such ids mean an idle CPU, a process outside our pid namespace, or a released id. */
	if ((int32_t)event->pid <= 0 || (int32_t)event->tid <= 0)
		return false;
	if (!target_spec_is_open(drain->targets->spec))
		return target_table_has(drain->targets, event->pid);
	/* Recording our own system calls would cause more of them. */
	return event->source->kind != SOURCE_TRACEPOINT || event->pid != (uint32_t)drain->self;
}

static void on_event(void *context, struct kernel_event *event)
{
	struct drain *drain = context;
	enum ring_class class = perf_source_ring(event->source);
	size_t queued = drain->queue->bytes + drain->task_bytes + drain->others.bytes +
			drain->scheduling.len * sizeof(*drain->scheduling.at);
	size_t samples = drain->queue->sample_bytes + drain->others.sample_bytes;
	bool reserved = class == RING_SAMPLES && samples < SAMPLES_RESERVE;
	struct kernel_event *dropped = &drain->dropped[class];

	if (event->type == KERNEL_SAMPLE && class == RING_WAKEUPS) {
		wakeup_filter_take(&drain->wakeups, event,
				   target_table_has(drain->targets, event->pid));
		return;
	}
	if (event->type != KERNEL_LOST && !is_wanted(drain, event))
		return;
	if (event->type == KERNEL_LOST || (queued > limit_for(class) && !reserved)) {
		if (!dropped->count)
			*dropped = (struct kernel_event){ .type = KERNEL_LOST,
							  .time = event->time,
							  .source = event->source };
		dropped->count += event->type == KERNEL_LOST ? event->count : 1;
		return;
	}
	if (class == RING_SWITCHES || class == RING_WAKEUPS) {
		vec_push(&drain->scheduling, scheduler_event_pack(event));
		return;
	}
	if (queued > FULL_COPIES_LIMIT &&
	    (class != RING_SAMPLES ||
	     (queued > limit_for(RING_EVENTS) + MIB && samples > SAMPLES_RESERVE / 2)))
		event->stack.copy.len = MIN(event->stack.copy.len, SHORT_COPY);
	struct message *message = event->in_ring ? zero_copy_message(&drain->zero_copy, event) :
						   message_from_kernel(event);
	if (class == RING_TASKS) {
		vec_push(&drain->tasks, message);
		drain->task_bytes += message_bytes(message);
	} else {
		batch_add(&drain->others, message);
	}
}

static int by_time(const void *a, const void *b)
{
	const struct message *const *x = a, *const *y = b;
	return COMPARE((*x)->kernel.time, (*y)->kernel.time);
}

static void admit(struct drain *drain, struct message *message, struct batch *batch)
{
	message->next = NULL;
	if (target_table_note(drain->targets, &message->kernel, batch))
		batch_add(batch, message);
	else
		free(message->type == MESSAGE_IN_RING ? zero_copy_release(message) : message);
}

static void admit_scheduling(struct drain *drain, struct batch *batch)
{
	if (!drain->scheduling.len)
		return;

	struct message *message = message_new(
		MESSAGE_SCHEDULING, drain->scheduling.len * sizeof(*drain->scheduling.at));
	struct scheduler_event *kept = (void *)message->data;
	struct kernel_event event = { 0 };

	vec_each(packed, &drain->scheduling) {
		scheduler_event_unpack(packed, &event);
		if (target_table_note(drain->targets, &event, batch))
			*kept++ = *packed;
	}
	message->size = (uint8_t *)kept - (uint8_t *)message->data;
	drain->scheduling.len = 0;
	batch_add(batch, message);
}

/* Queues this drain's messages. Processes and mappings go ahead of the samples that need them. */
static void deliver(struct drain *drain, uint64_t drained_at)
{
	struct batch batch = { 0 };

	vec_sort(&drain->tasks, by_time);
	vec_each(message, &drain->tasks)
		admit(drain, *message, &batch);
	drain->tasks.len = drain->task_bytes = 0;
	for (struct message *message = drain->others.first, *next; message; message = next) {
		next = message->next;
		admit(drain, message, &batch);
	}
	drain->others = batch; /* on_event() counts these bytes when it admits the wake-ups. */
	wakeup_filter_select(&drain->wakeups, on_event, drain);
	admit_scheduling(drain, &drain->others);
	for (enum ring_class class = 0; class < RING_CLASSES; class ++) {
		if (!drain->dropped[class].count)
			continue;
		log_debug(DEBUG_PERF, "lost %lu %s, with %zu bytes in the queue",
			  drain->dropped[class].count, ring_class_name(class),
			  (size_t)drain->queue->bytes);
		batch_add(&drain->others, message_from_kernel(&drain->dropped[class]));
		drain->dropped[class].count = 0;
	}
	batch_add(&drain->others, message_at(MESSAGE_TICK, drained_at));
	queue_push_batch(drain->queue, &drain->others);
}

void drain_once(struct drain *drain)
{
	uint64_t now = clock_now();

	if (drain->perf && zero_copy_collect(&drain->zero_copy))
		perf_reclaim(drain->perf);
	if (drain->perf)
		perf_drain(drain->perf, on_event, drain);
	deliver(drain, now);
	if (drain->perf && perf_needs_room(drain->perf)) {
		zero_copy_fall_back(&drain->zero_copy);
		perf_reclaim(drain->perf);
	}
}

void drain_finish(struct drain *drain)
{
	uint64_t now = clock_now();

	if (drain->perf)
		perf_stop(drain->perf, on_event, drain);
	deliver(drain, now);
}

void drain_deinit(struct drain *drain)
{
	perf_free(drain->perf);
	zero_copy_deinit(&drain->zero_copy);
	wakeup_filter_deinit(&drain->wakeups);
	vec_free(&drain->tasks);
	vec_free(&drain->scheduling);
}
