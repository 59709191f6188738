/*
 * method_desc.h - identify a compiled method whose event never came, from the runtime's own tables.
 *
 * A runtime that dies takes its last 100 ms of events with it, and the method that crashed has
 * often just been compiled. The tables are private to the runtime, so trust these only after they
 * have given the right answers for methods that were reported.
 */
#pragma once

#include "symbols/methods.h"

/* Sets `module_id` and `token` from `id`. False for dynamic methods, and those of generic types. */
bool method_desc_identify(struct process_memory *memory, struct method *method);
/* Sets `id`, `start` and `size` to those of the method around `address`. */
bool method_desc_locate(struct process_memory *memory, uint64_t address, struct method *method);
/* The readable name of `token` in the assembly `fd`, or NULL. The caller frees it. */
char *method_desc_name(int fd, uint32_t token);
