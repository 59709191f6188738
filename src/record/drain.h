/*
 * drain.h - move the targets' kernel events from the rings to the queue, without ever waiting.
 *
 * As the queue fills, the drain first shortens stack copies. Then it drops events, then CPU
 * samples, and last the records that thread states and names depend on. All that it drops is
 * counted.
 */
#pragma once

#include "pipeline/zero_copy.h"
#include "record/target_table.h"

/* Set `perf`, `queue`, `targets` and `self`, and zero the rest. */
struct drain {
	struct perf *perf; /* If this is NULL, a drain only queues a MESSAGE_TICK. */
	struct queue *queue;
	struct target_table *targets;
	pid_t self; /* Our own pid. */
	struct wakeup_filter wakeups;
	VEC(struct message *) tasks;		/* This drain's messages from RING_TASKS. */
	struct batch others;			/* This drain's messages from the other rings. */
	VEC(struct scheduler_event) scheduling; /* This drain's switches and wake-ups. */
	struct zero_copy zero_copy;
	size_t task_bytes;
	struct kernel_event dropped[RING_CLASSES];
};

void drain_deinit(struct drain *drain);
void drain_once(struct drain *drain);
/* Stops the perf sources, and queues what is left in the rings. */
void drain_finish(struct drain *drain);
