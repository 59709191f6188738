/*
 * switch_log.h - read the context switches that the programs of target_filter.h note for each CPU.
 *
 * A perf record for each switch would cost the target more than all else. So the programs fill a
 * batch in memory that we share, and write it as one record once it is full. We also copy the
 * unfinished batch at each drain. Every entry has a number, which shows both repeats and loss.
 */
#pragma once

#include "kernel/perf_source.h"

#define SWITCH_BATCH 128
/* An entry's `ids` are `kind << SWITCH_KIND_SHIFT | pid << 32 | tid`. */
#define SWITCH_KIND_SHIFT 62

enum switch_kind { SWITCHED_IN, SWITCHED_OUT_BLOCKED, SWITCHED_OUT_PREEMPTED };

struct switch_entry {
	uint64_t time, ids;
};

struct switch_batch {
	/* The number of the CPU's entries so far. A full batch is written before it counts its
	 * last. */
	uint64_t count;
	struct switch_entry entries[SWITCH_BATCH];
} __attribute__((aligned(CACHE_LINE)));

/* A zeroed struct has read nothing. */
struct switch_log {
	uint64_t next; /* the number of the first entry that has been neither reported nor lost */
	uint64_t copied_count;
	struct switch_entry copied[SWITCH_BATCH];
};

/* Copies the unfinished batch. The batches before it are then in the ring, or lost. */
void switch_log_copy(struct switch_log *log, const struct switch_batch *shared);
/*
 * These report the new entries of a full batch's record, and of the copy once the ring is drained.
 * `origin` gives the source, the CPU and the present time. A gap is reported as KERNEL_LOST.
 */
void switch_log_read_record(struct switch_log *log, const struct kernel_event *origin,
			    kernel_event_handler *handler, void *context);
void switch_log_read_copy(struct switch_log *log, const struct kernel_event *origin,
			  kernel_event_handler *handler, void *context);
