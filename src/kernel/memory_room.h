/* memory_room.h - how much more memory a process can take before the kernel kills something. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_room {
	uint64_t bytes;
	uint64_t limit; /* of the cgroup that leaves the least, or 0 if the machine leaves less */
};

/* File cache that the kernel would give up counts as room. Swap does not. */
struct memory_room memory_room_of(pid_t pid);
