/*
 * writer.h - the sink that writes a NetTrace file.
 *
 * Besides the records themselves it writes what PerfView needs, derived from them: processes,
 * mappings and symbols when first used, and `cpu` and `cswitch` events. See docs/trace-format.md.
 */
#pragma once

#include "base/output.h"
#include "trace/record.h"

/* Borrows `output`. `sample_profiler` adds the events that dotnet-trace's own reports go by. */
struct sink *nettrace_writer_new(struct output *output, bool sample_profiler);
/* The bytes so far, those that it has yet to write included. */
uint64_t nettrace_writer_size(const struct sink *sink);
/* Ends a stream. A file needs no ending: it is valid after every flush. */
struct error *nettrace_writer_finish(struct sink *sink);
void nettrace_writer_free(struct sink *sink);
