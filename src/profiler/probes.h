/* probes.h - the functions that rewritten methods call. */
#pragma once

#include "corprof/interfaces.h"
#include "instrument/il_rewriter.h"
#include "instrument/shared_memory.h"

/* Defines the event for slow calls. Call it once. */
void probes_init(struct object *info);
/* From now on the probes count into `memory`, and those of earlier runs stay silent. */
void probes_start(struct probes_memory *memory);
void probes_stop(void);
/* Fills in the probes for a module, whose IMetaDataEmit is `emit`. */
hresult probes_for_module(struct object *emit, struct il_probes *ret);
/* Returns the key of the method with this index in the memory. `name` is for its slow calls. */
uint64_t probes_key(uint32_t method, const char *name);
