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
struct intake {
	struct perf *perf; /* with NULL, it only tells the time */
	struct queue *queue;
	struct roster *roster;
	pid_t self;
	struct wakeups wakeups;
	VEC(struct message *) tasks;
	struct batch others;
	struct loans loans;
	size_t task_bytes;
	struct kernel_event dropped[RING_CLASSES];
};

void intake_deinit(struct intake *intake);
void intake_drain(struct intake *intake);
/* Stops the sources, and takes in what is left. */
void intake_finish(struct intake *intake);
