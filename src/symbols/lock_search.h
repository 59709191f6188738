/*
 * lock_search.h - find the lock that a blocked thread waits for, in its process's memory.
 *
 * The runtime's code for a wait keeps the lock's address near the top of the stack. In .NET 8 to
 * 10, both the sync block of a monitor and a System.Threading.Lock have their owner's thread id at
 * the same offset. A word is taken for a lock only if that is held, has waiters, and names a
 * thread.
 */
#pragma once

#include "base/cursor.h"

/* How much of the stack is searched. */
#define LOCK_SEARCH_BYTES 2560

struct awaited_lock {
	uint64_t address; /* 0 if there is none */
	uint32_t owner;	  /* in the process's own pid namespace */
};

/* `memory` is the process's /proc/PID/mem. `is_other_thread` is asked about each candidate's owner.
 */
struct awaited_lock lock_search(int memory, struct cursor stack, uint64_t sp,
				bool (*is_other_thread)(void *context, uint32_t id), void *context);
