#include "record/drain.h"

#include "base/clock.h"

#define FULL_COPIES_LIMIT (QUEUE_LIMIT / 8 * 3)
/* CPU samples may take this much whatever else is queued, and half of it with whole copies. */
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

static bool is_wanted(struct intake *in, const struct kernel_event *event)
{
	/* An idle CPU, a process outside our pid namespace, or one whose id has been given up. */
	if ((int32_t)event->pid <= 0 || (int32_t)event->tid <= 0)
		return false;
	if (!scope_is_open(in->roster->scope))
		return roster_has(in->roster, event->pid);
	/* Writing down our own system calls would cause more of them. */
	return event->source->kind != SOURCE_TRACEPOINT || event->pid != (uint32_t)in->self;
}

static void on_event(void *context, struct kernel_event *event)
{
	struct intake *in = context;
	enum ring_class class = source_ring(event->source);
	size_t queued = in->queue->bytes + in->task_bytes + in->others.bytes;
	size_t samples = in->queue->sample_bytes + in->others.sample_bytes;
	bool reserved = class == RING_SAMPLES && samples < SAMPLES_RESERVE;
	struct kernel_event *dropped = &in->dropped[class];

	if (event->type == KERNEL_SAMPLE && class == RING_WAKEUPS) {
		wakeups_take(&in->wakeups, event, roster_has(in->roster, event->pid));
		return;
	}
	if (event->type != KERNEL_LOST && !is_wanted(in, event))
		return;
	if (event->type == KERNEL_LOST || (queued > limit_for(class) && !reserved)) {
		if (!dropped->count)
			*dropped = (struct kernel_event){ KERNEL_LOST, .time = event->time,
							  .source = event->source };
		dropped->count += event->type == KERNEL_LOST ? event->count : 1;
		return;
	}
	if (queued > FULL_COPIES_LIMIT &&
	    (class != RING_SAMPLES ||
	     (queued > limit_for(RING_EVENTS) + MIB && samples > SAMPLES_RESERVE / 2)))
		event->stack.copy.len = MIN(event->stack.copy.len, SHORT_COPY);
	struct message *message =
		event->is_lent ? loans_lend(&in->loans, event) : message_from_kernel(event);
	if (class == RING_TASKS) {
		vec_push(&in->tasks, message);
		in->task_bytes += message_bytes(message);
	} else {
		batch_add(&in->others, message);
	}
}

static int by_time(const void *a, const void *b)
{
	const struct message *const *x = a, *const *y = b;
	return COMPARE((*x)->kernel.time, (*y)->kernel.time);
}

static void admit(struct intake *in, struct message *message, struct batch *batch)
{
	message->next = NULL;
	if (roster_note(in->roster, &message->kernel, batch))
		batch_add(batch, message);
	else
		free(message->type == MESSAGE_LOAN ? loan_return(message) : message);
}

/* Processes and their mappings go ahead of the samples that need them. */
static void deliver(struct intake *in, uint64_t drained_at)
{
	struct batch batch = { 0 };

	vec_sort(&in->tasks, by_time);
	vec_each(message, &in->tasks)
		admit(in, *message, &batch);
	in->tasks.len = in->task_bytes = 0;
	for (struct message *message = in->others.first, *next; message; message = next) {
		next = message->next;
		admit(in, message, &batch);
	}
	in->others = batch; /* so that it counts against the wake-ups */
	wakeups_select(&in->wakeups, on_event, in);
	for (enum ring_class class = 0; class < RING_CLASSES; class ++) {
		if (in->dropped[class].count)
			batch_add(&in->others, message_from_kernel(&in->dropped[class]));
		in->dropped[class].count = 0;
	}
	batch_add(&in->others, message_at(MESSAGE_TICK, drained_at));
	queue_push_batch(in->queue, &in->others);
}

void intake_drain(struct intake *in)
{
	uint64_t now = clock_now();

	if (in->perf && loans_collect(&in->loans))
		perf_reclaim(in->perf);
	if (in->perf)
		perf_drain(in->perf, on_event, in);
	deliver(in, now);
	if (in->perf && perf_needs_room(in->perf)) {
		loans_recall(&in->loans);
		perf_reclaim(in->perf);
	}
}

void intake_finish(struct intake *in)
{
	uint64_t now = clock_now();

	if (in->perf)
		perf_stop(in->perf, on_event, in);
	deliver(in, now);
}

void intake_deinit(struct intake *in)
{
	perf_free(in->perf);
	loans_deinit(&in->loans);
	wakeups_deinit(&in->wakeups);
	vec_free(&in->tasks);
}
