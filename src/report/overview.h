/* overview.h - what a trace holds and what it lacks, for the recorder and for reports. */
#pragma once

#include "report/report.h"

/* Events by the profile that enabled them, then loss, stack quality and notices. */
void overview_print(FILE *out, const struct trace_stats *stats, bool every_event);
/* The same, as members of an object. */
void overview_json(struct json *json, const struct trace_stats *stats);

/* Each returns a sentence, which the caller frees. */
char *overview_heading(const struct analysis *analysis);
char *overview_processes(const struct model *model); /* in lines */
/* NULL unless something is missing that could make a report mislead. */
char *overview_warning(const struct trace_stats *stats);
