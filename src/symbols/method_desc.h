/*
 * method_desc.h - identify a jitted method whose event never came, from the runtime's MethodDesc.
 *
 * A runtime that crashes loses its last 100 ms of events, and the method that crashed has often
 * just been compiled. These structures are private to the runtime, so trust the results only after
 * they have matched the events of other methods.
 */
#pragma once

#include "symbols/methods.h"

/*
 * Sets the method's `module_id` and `token` from its `id`. Returns false for dynamic methods and
 * methods of generic types, or if the memory cannot be read.
 */
bool method_desc_identify(struct process_memory *memory, struct method *method);
/* Finds the jitted method that contains `address`, and sets `id`, `start` and `size`. */
bool method_desc_locate(struct process_memory *memory, uint64_t address, struct method *method);
/* Returns the readable name of `token` in the assembly at `fd`, or NULL. The caller frees it. */
char *method_desc_name(int fd, uint32_t token);
