/* findings.h - the few things in a trace that are most likely to be why the process is slow. */
#pragma once

#include "analysis/finding_evidence.h"

#define FINDING_VIEWS                                                                     \
	(1U << VIEW_CPU | 1U << VIEW_BLOCKED | 1U << VIEW_ALLOC | 1U << VIEW_EXCEPTIONS | \
	 1U << VIEW_LOCKS | 1U << VIEW_GC_TRIGGERS | 1U << VIEW_STATES | 1U << VIEW_LIVE_HEAP)

void findings_add(struct findings *findings, const struct sample *sample);
/* Fills in `list`, costliest first, after the last sample. docs/reports.md has the thresholds. */
void findings_finish(struct findings *findings, const struct analysis *analysis);
void findings_deinit(struct findings *findings);
