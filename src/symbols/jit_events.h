/* jit_events.h - learn methods and modules from the runtime's live and rundown events. */
#pragma once

#include "symbols/address_space.h"
#include "symbols/state_machines.h"

/*
 * Adds the method, module or collectible assembly that `record` describes. Ignores other records.
 * `state_machines` may be NULL.
 */
void jit_events_add(struct address_space *space, struct state_machines *state_machines,
		    const struct record *record);
