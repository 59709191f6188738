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
struct harvest {
	struct tables *tables;
	struct outbox *outbox;
	const label_list *labels; /* the user's, which override ours */
	uint64_t interval, sample_period;
	bool takes_any_process; /* else only those with a runtime */
	void (*warn)(const char *text);

	struct series series; /* its sink takes the records */
	struct analysis analysis;
	bool is_open;
	struct map crops; /* by pid */
	uint64_t serial;
};

void harvest_init(struct harvest *harvest);
void harvest_deinit(struct harvest *harvest);
