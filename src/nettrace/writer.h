/*
 * writer.h - the sink that writes a NetTrace file.
 *
 * Besides the records themselves it writes what PerfView needs, derived from them: processes,
 * mappings and symbols when first used, and `cpu` and `cswitch` events. See docs/trace-format.md.
 */
#pragma once

#include "nettrace/output.h"
#include "trace/record.h"

/* Borrows `output`. */
struct sink *nettrace_writer_new(struct output *output);
void nettrace_writer_free(struct sink *sink);
