/* jit_events.h - learn methods and modules from the runtime's live and rundown events. */
#pragma once

#include "clr/events.h"
#include "symbols/address_space.h"

/* Other records are ignored. */
void jit_events_add(struct address_space *space, const struct record *record);
