/*
 * writer.h - the sink that writes a NetTrace file.
 *
 * Besides the records themselves it writes what PerfView needs, derived from them: processes,
 * mappings and symbols when first used, and `cpu` and `cswitch` events. See docs/trace-format.md.
 */
#pragma once

#include "base/output.h"
#include "trace/record.h"

/*
 * Creates a writer, which borrows `output`. With `sample_profiler`, it adds the ThreadSample events
 * that dotnet-trace's own reports need.
 */
struct sink *nettrace_writer_new(struct output *output, bool sample_profiler);
/* Returns the size of the trace so far, including bytes that are still buffered. */
uint64_t nettrace_writer_size(const struct sink *sink);
/* Writes the end marker to a pipe or the like. A regular file gets one with every flush. */
struct error *nettrace_writer_finish(struct sink *sink);
void nettrace_writer_free(struct sink *sink);
