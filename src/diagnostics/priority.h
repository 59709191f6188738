/*
 * priority.h - let the runtime's diagnostics thread run first during a rundown.
 *
 * That thread holds the lock of the code heap while it lists the methods, and no thread can compile
 * or throw meanwhile. On a busy machine it would spend most of that time waiting for a CPU.
 */
#pragma once

#include <sys/types.h>

/* A zeroed struct has nothing to restore. */
struct raised_priority {
	pid_t pid, tid;
	int niceness;
};

/* It does nothing without the right to, or if the thread has another policy than the usual one. */
struct raised_priority priority_raise(pid_t pid);
void priority_restore(struct raised_priority *raised);
