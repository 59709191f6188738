#include "record/intake.h"

#include "base/clock.h"

#define FULL_COPIES_LIMIT (QUEUE_LIMIT / 8 * 3)

static size_t limit_for(enum ring_class class)
{
	if (class == RING_TASKS)
		return QUEUE_LIMIT;
	return QUEUE_LIMIT / 8 *
	       (class == RING_SWITCHES || class == RING_WAKEUPS ? 7 :
		class == RING_SAMPLES				? 6 :
								  5);
}

static void on_event(void *context, struct kernel_event *event)
{
	struct intake *in = context;
	enum ring_class class = source_ring(event->source);
	size_t queued = in->queue->bytes + in->tasks.bytes + in->others.bytes;
	struct kernel_event *dropped = &in->dropped[class];

	if (wakeups_take(&in->wakeups, event) ||
	    (event->type != KERNEL_LOST && event->pid != (uint32_t)in->pid))
		return;
	if (event->type == KERNEL_LOST || queued > limit_for(class)) {
		if (!dropped->count)
			*dropped = (struct kernel_event){ KERNEL_LOST, .time = event->time,
							  .source = event->source };
		dropped->count += event->type == KERNEL_LOST ? event->count : 1;
		return;
	}
	if (queued > FULL_COPIES_LIMIT &&
	    (class != RING_SAMPLES || queued > limit_for(RING_EVENTS) + MIB))
		event->stack.copy.len = MIN(event->stack.copy.len, SHORT_COPY);
	batch_add(class == RING_TASKS ? &in->tasks : &in->others, message_from_kernel(event));
}

/* Mappings go ahead of the samples that need them. */
static void deliver(struct intake *in, uint64_t drained_at)
{
	wakeups_select(&in->wakeups, on_event, in);
	for (enum ring_class class = 0; class < RING_CLASSES; class ++) {
		if (in->dropped[class].count)
			batch_add(&in->tasks, message_from_kernel(&in->dropped[class]));
		in->dropped[class].count = 0;
	}
	batch_append(&in->tasks, &in->others);
	batch_add(&in->tasks, message_at(MESSAGE_TICK, drained_at));
	queue_push_batch(in->queue, &in->tasks);
}

void intake_drain(struct intake *in)
{
	uint64_t now = clock_now();

	perf_drain(in->perf, on_event, in);
	deliver(in, now);
}

void intake_finish(struct intake *in)
{
	uint64_t now = clock_now();

	perf_stop(in->perf, on_event, in);
	deliver(in, now);
}
