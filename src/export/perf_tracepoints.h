/* perf_tracepoints.h - encode any event as a tracepoint, the only kind whose fields perf shows. */
#pragma once

#include "trace/record.h"

struct perf_tracepoint {
	char *system, *format;
};

typedef VEC(struct perf_tracepoint) perf_tracepoint_list;

/*
 * Returns the tracepoint for `schema`, with the id `id`. A kernel tracepoint keeps its format, and
 * any other event gets one made for it. The caller frees both strings.
 */
struct perf_tracepoint perf_tracepoint_describe(const struct schema *schema, uint32_t id);
/* Replaces `raw` with the record's payload, in the format that perf_tracepoint_describe() gives. */
void perf_tracepoint_encode(const struct record *record, uint32_t id, struct buf *raw);
/* Appends perf's "tracing data". */
void perf_tracing_data(const perf_tracepoint_list *tracepoints, struct buf *out);
