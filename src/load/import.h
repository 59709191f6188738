/*
 * import.h - read the NetTrace files of other tools: versions 4 and 5 from the runtime and
 * dotnet-trace collect, and version 6 from dotnet-trace collect-linux.
 *
 * In those files, symbols may come after the stacks that need them, and events may be out of order.
 * So the file is read twice: once for names, then for events, which go through a merge.
 */
#pragma once

#include "load/params.h"
#include "nettrace/reader.h"
#include "symbols/images.h"

/* The callbacks of the first and the second pass. Their context is the `struct import`. */
extern const struct nettrace_callbacks import_names, import_events;

struct import *import_new(const struct load_params *params, struct images *images);
/* Emits the remaining records. Call it after the second pass. */
struct error *import_finish(struct import *import, bool has_end_marker);
void import_free(struct import *import);
