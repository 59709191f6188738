/* tracks.h - what the page's timeline shows besides samples and requests. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/counter_table.h"
#include "page/columns.h"

/* Writes "processes", "threads", "stateNames", "pauses", "heapSizes", "throttling" and "counters".
 */
void page_tracks_write(struct columns *out, const struct analysis *analysis,
		       const struct counter_table *counters);
