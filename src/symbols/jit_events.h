/* jit_events.h - learn methods and modules from the runtime's live and rundown events. */
#pragma once

#include "symbols/address_space.h"
#include "trace/record.h"

/* Other records are ignored. */
void jit_events_add(struct address_space *space, const struct record *record);
