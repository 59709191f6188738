/* memory_file.h - create and map the shared memory. Both dntrace and its profiler library use this.
 */
#pragma once

#include "instrument/shared_memory.h"

/* Returns the descriptor of a new memory of the right size, which cannot change; or -1. */
int probes_memory_create(const char *name);
/* Returns NULL if `fd` is not such a memory of this version, or cannot be mapped. */
struct probes_memory *probes_memory_map(int fd);
/* Returns true if another process holds the lock. `*holder` is 0 if its pid is not visible. */
bool probes_memory_is_locked(int fd, pid_t *holder);
