/* tracepoints.h - find tracefs, and describe the tracepoints in it. */
#pragma once

#include "base/error.h"
#include "trace/record.h"

/*
 * Finds the path of tracefs. If tracefs is not mounted, this mounts it where no other process can
 * see it, until we exit. Call it from the main thread, before anything else in this file.
 */
struct error *tracepoints_directory(const char **ret);

/* Calls `visit` for each tracepoint that matches the shell patterns; finding none is an error. */
struct error *tracepoints_match(const char *system, const char *name,
				struct error *(*visit)(void *context, const char *system,
						       const char *name),
				void *context);

/*
 * Fills `draft` with the schema of the tracepoint's raw record. The schema's event id is the
 * tracepoint's id for perf_event_open().
 */
struct error *tracepoint_describe(const char *system, const char *name, struct schema_draft *draft);
/* Like tracepoint_describe(), but from the text of a format file, which `draft` takes over. */
struct error *tracepoint_parse(const char *system, char *format, struct schema_draft *draft);
