/* jit_events.h - learn methods and modules from the runtime's live and rundown events. */
#pragma once

#include "clr/events.h"
#include "symbols/address_space.h"

/*
 * Adds the method, module or collectible assembly that `record` describes. Ignores other records.
 */
void jit_events_add(struct address_space *space, const struct record *record);
