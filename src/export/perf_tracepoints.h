/*
 * perf_tracepoints.h - any event as a tracepoint, which is the only kind whose fields perf can
 * show.
 */
#pragma once

#include "trace/record.h"

struct perf_tracepoint {
	char *system, *format;
};

typedef VEC(struct perf_tracepoint) perf_tracepoint_list;

/*
 * A kernel tracepoint keeps its format, under the new `id`. Any other event gets one made for it.
 */
struct perf_tracepoint perf_tracepoint_describe(const struct schema *schema, uint32_t id);
/* Replaces `raw` with the record as that format lays it out. */
void perf_tracepoint_encode(const struct record *record, uint32_t id, struct buf *raw);
/* Appends perf's "tracing data". */
void perf_tracing_data(const perf_tracepoint_list *tracepoints, struct buf *out);
