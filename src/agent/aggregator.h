/*
 * aggregator.h - the sink that turns each interval of a recording into profiles.
 *
 * Processes with the same labels share a profile. A label for each process would make a new time
 * series on the server at every restart.
 */
#pragma once

#include <stdatomic.h>

#include "agent/upload_queue.h"
#include "analysis/analysis.h"
#include "chunks/chunker.h"

/*
 * The caller sets `tables` before aggregator_init(), and the other members up to `warn` before the
 * first record. The rest start as zero.
 */
struct aggregator {
	struct tables *tables;
	struct upload_queue *uploads;
	const label_list *labels; /* the user's labels, which override ours */
	const char *node;
	uint64_t interval, sample_period;
	uint64_t slower_than;	/* A request that takes this long is sent as spans, if the exporter
				   takes those. */
	bool takes_any_process; /* If false, only processes with a .NET runtime are profiled. */
	void (*warn)(const char *text);

	struct chunker chunker; /* its sink takes the records */
	struct analysis analysis;
	bool is_open;
	struct map profiles; /* from a process and a route to their `struct process_profile` */
	uint64_t serial;
	VEC(struct buf) spans; /* by process index */
	uint64_t reported_without_spans;
	/* Any thread may read these. They change at the end of each interval, which `closed_at`
	 * tells. */
	_Atomic uint64_t closed_at, processes, lost_events, requests_without_spans;
	size_t first_names; /* the bytes of the table of functions after the first interval */
	/* That table has grown so much that most of it is likely to be for code that is gone. */
	atomic_bool has_old_names;
};

/* It may be called again after aggregator_deinit(), for another recording. */
void aggregator_init(struct aggregator *aggregator);
void aggregator_deinit(struct aggregator *aggregator);
