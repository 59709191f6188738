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
bool unreported_identify(struct memory *memory, struct method *method);
/* Sets `id`, `start` and `size` to those of the method around `address`. */
bool unreported_locate(struct memory *memory, uint64_t address, struct method *method);
/* The readable name of `token` in the assembly `fd`, or NULL. The caller frees it. */
char *unreported_name(int fd, uint32_t token);
