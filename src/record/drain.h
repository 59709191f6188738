/*
 * drain.h - move the targets' kernel events from the rings to the queue, without ever waiting.
 *
 * As the queue fills, stack copies go first, then events, then CPU samples, and last the records
 * that thread states and names depend on. Whatever is dropped is counted.
 */
#pragma once

#include "pipeline/zero_copy.h"
#include "record/target_table.h"

/* Start it zeroed but for the first four members. */
struct drain {
	struct perf *perf; /* with NULL, it only tells the time */
	struct queue *queue;
	struct target_table *targets;
	pid_t self;
	struct wakeup_filter wakeups;
	VEC(struct message *) tasks;
	struct batch others;
	struct zero_copy zero_copy;
	size_t task_bytes;
	struct kernel_event dropped[RING_CLASSES];
};

void drain_deinit(struct drain *drain);
void drain_once(struct drain *drain);
/* Stops the sources, and takes in what is left. */
void drain_finish(struct drain *drain);
