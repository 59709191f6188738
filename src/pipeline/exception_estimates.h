/*
 * exception_estimates.h - stand in for the exceptions that the budget has left out.
 *
 * Each report of the runtime's counter tells how many are missing. They are divided among the types
 * and stacks of the latest ones that were recorded.
 */
#pragma once

#include "trace/builtin_events.h"

/* A zeroed struct is empty. */
struct exception_estimates {
	struct map kinds; /* from a stack and a type to a `struct exception_kind` */
	uint64_t aged_at;
	enum thinning_step step;
	/* These are for the time since the counter's last report. `reported_at` is 0 before the
	 * first. */
	uint64_t reported_at, recorded, cpu_samples;
	bool had_gap;
	double surplus; /* how many more have been recorded than the counter has counted */
	double per_sample, per_ns; /* the rates of the last report */
	struct buf key, payload;
};

typedef void estimate_handler(void *context, struct record *record);

void exception_estimates_set_step(struct exception_estimates *e, enum thinning_step step);
/* Takes note of a record of the process that has its stack. Only throws and CPU samples matter. */
void exception_estimates_note(struct exception_estimates *e, const struct record *record);
/* Takes an event of SESSION_COUNTERS, and passes any EstimatedExceptions records to `handler`. */
void exception_estimates_count(struct exception_estimates *e, const struct record *record,
			       estimate_handler *handler, void *context);
/* Does the same for the time since the last report, as the process or the recording ends. */
void exception_estimates_finish(struct exception_estimates *e, uint32_t pid, uint64_t time,
				estimate_handler *handler, void *context);
void exception_estimates_deinit(struct exception_estimates *e);
