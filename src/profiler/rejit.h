/* rejit.h - give the chosen methods their probes through ReJIT, and take them away again. */
#pragma once

#include "corprof/interfaces.h"
#include "instrument/shared_memory.h"

void rejit_init(struct object *info);
/* Adds the probes that `memory` asks for: to the loaded modules now, and to others as they load. */
void rejit_start(struct probes_memory *memory, bool has_modules);
/* Reverts every method that has been compiled again. It does nothing if there are no probes. */
void rejit_stop(void);
void fill_in_rejit_callbacks(any_function table[CALLBACK_METHODS]);
