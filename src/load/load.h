/* load.h - turn a trace file back into the record stream. */
#pragma once

#include <stdio.h>

#include "load/params.h"

/*
 * Sends the trace's records to the sink. If the file is truncated, this sets `*cut`, and still
 * delivers all its whole blocks.
 */
struct error *load_trace(const struct load_params *params, bool *cut);
/*
 * Copies the whole blocks to `out` unchanged. If the file is truncated, this sets `*cut` and adds
 * an end marker. The sink is not used.
 */
struct error *load_copy(const struct load_params *params, FILE *out, bool *cut);

/* Looks at the first record. It returns false for a pipe, from which that cannot be read twice. */
bool load_is_heap_snapshot(const char *path);
