/*
 * aggregator.h - the sink that turns each interval of a recording into profiles.
 *
 * Processes with the same labels share a profile. A label for each process would make a new series
 * on the server at every restart.
 */
#pragma once

#include "agent/upload_queue.h"
#include "analysis/analysis.h"
#include "chunks/chunker.h"

/* Set the members up to the blank line, and zero the rest. */
struct aggregator {
	struct tables *tables;
	struct upload_queue *uploads;
	const label_list *labels; /* the user's, which override ours */
	uint64_t interval, sample_period;
	bool takes_any_process; /* else only those with a runtime */
	void (*warn)(const char *text);

	struct chunker chunker; /* its sink takes the records */
	struct analysis analysis;
	bool is_open;
	struct map profiles; /* by process index */
	uint64_t serial;
};

void aggregator_init(struct aggregator *aggregator);
void aggregator_deinit(struct aggregator *aggregator);
