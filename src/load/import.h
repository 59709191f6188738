/*
 * import.h - read the NetTrace files of other tools: versions 4 and 5 from the runtime and
 * dotnet-trace collect, and version 6 from dotnet-trace collect-linux.
 *
 * Their names may come after the stacks that need them, and their events out of order. So the file
 * is read twice: once for names, then for events, which go through a merge.
 */
#pragma once

#include "load/load.h"
#include "nettrace/reader.h"
#include "symbols/images.h"

/* The callbacks of the first and the second reading. Their context is the `struct foreign`. */
extern const struct nettrace_callbacks foreign_names, foreign_events;

struct foreign *foreign_new(const struct load_config *config, struct images *images);
/* After the second reading. `whole` says whether the file had its end marker. */
struct error *foreign_finish(struct foreign *foreign, bool whole);
void foreign_free(struct foreign *foreign);
