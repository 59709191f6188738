/* request_notes.h - what the reports of requests have to say about the requests that they lack. */
#pragma once

#include "report/report.h"

/* Returns why there are no requests to show. The caller frees it. */
char *request_notes_absence(const struct analysis *analysis);
/* Returns lines about all that makes the figures incomplete, or "". The caller frees them. */
char *request_notes(const struct analysis *analysis);
/* Returns only the lines that tell of a limit or another tool, or "". The caller frees them. */
char *request_notes_on_coverage(const struct analysis *analysis);
/* Writes the same facts as the member "unexplained" of the open object. */
void request_notes_json(struct json *json, const struct analysis *analysis);
/* Whether the trace is of a web service, and lacks its requests. */
bool request_notes_are_missing(const struct analysis *analysis);
