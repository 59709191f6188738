/*
 * intake.h - move the target's kernel events from the rings to the queue, without ever waiting.
 *
 * As the queue fills, stack copies go first, then events, then CPU samples, and last the records
 * that thread states and names depend on. Whatever is dropped is counted.
 */
#pragma once

#include "kernel/perf.h"
#include "record/queue.h"
#include "record/wakeups.h"

/* Start it zeroed but for the first three members. */
struct intake {
	struct perf *perf;
	struct queue *queue;
	pid_t pid;
	struct wakeups wakeups;
	struct batch tasks, others;
	struct kernel_event dropped[RING_CLASSES];
};

void intake_drain(struct intake *intake);
/* Stops the sources, and takes in what is left. */
void intake_finish(struct intake *intake);
