/* overview.h - what a trace holds and what it lacks, for the recorder and for reports. */
#pragma once

#include "report/report.h"

/* Prints the event counts by the profile that enabled them. */
void overview_print_events(FILE *out, const struct trace_stats *stats, bool every_event);
/* Prints loss, stack quality and notices. */
void overview_print_health(FILE *out, const struct trace_stats *stats);
/* Prints both. */
void overview_print(FILE *out, const struct trace_stats *stats, bool every_event);
/* Writes the same information as members of the open JSON object. */
void overview_json(struct json *json, const struct trace_stats *stats);

/* Returns a sentence with the duration, the date and the number of CPUs. The caller frees it. */
char *overview_heading(const struct analysis *analysis);
/* Returns a line for each process, or for some if there are many. The caller frees the text. */
char *overview_processes(const struct model *model);
/* Returns a warning if missing data could make a report mislead, else NULL. The caller frees it. */
char *overview_warning(const struct trace_stats *stats);
