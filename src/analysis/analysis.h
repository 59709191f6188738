/*
 * analysis.h - the sink behind every report. It passes records through the model, and turns them
 * and the model's intervals into weighted stacks, for the part of the trace that a filter selects.
 */
#pragma once

#include "analysis/event_samples.h"
#include "analysis/state.h"

/* Initializes an analysis, which must not be moved afterwards. */
void analysis_init(struct analysis *analysis, const struct analysis_config *config);
/* Ends the open intervals and completes the totals. Call it after the last record. */
void analysis_finish(struct analysis *analysis);
void analysis_deinit(struct analysis *analysis);
/* Whether the filter selects `thread`, which is NULL for a record without one. */
bool analysis_selects(const struct analysis *analysis, const struct thread *thread);
