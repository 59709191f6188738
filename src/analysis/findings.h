/* findings.h - the few things in a trace that are most likely to be why the process is slow. */
#pragma once

#include "analysis/analysis.h"

#define FINDING_VIEWS                                                                     \
	(1U << VIEW_CPU | 1U << VIEW_BLOCKED | 1U << VIEW_ALLOC | 1U << VIEW_EXCEPTIONS | \
	 1U << VIEW_LOCKS | 1U << VIEW_GC_TRIGGERS | 1U << VIEW_STATES)

struct finding {
	const char *kind; /* a stable word, for scripts */
	char *text;
	const struct function *function; /* the method to look at, or NULL */
	enum view view;			 /* where to look at it */
	double cost; /* roughly, the number of threads' worth of time that it takes */
};

/* Weight by frame. */
struct tally {
	struct map entries;
	uint64_t weight, count;
};

/* Starts out zeroed. */
struct findings {
	struct tally cpu, compiler, locks, tasks, pool, allocators, allocated_types, throwers,
		thrown_types, triggers, inducers;
	uint64_t states[STATES];
	VEC(struct finding) list;
};

void findings_observe(struct findings *findings, const struct sample *sample);
/* Fills in `list`, costliest first. docs/reports.md has the thresholds. */
void findings_conclude(struct findings *findings, const struct analysis *analysis);
void findings_deinit(struct findings *findings);
