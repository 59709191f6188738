/* proc_stack.h - look at a thread that is blocked, through /proc, without stopping or waking it. */
#pragma once

#include <sys/types.h>

#include "trace/raw_stack.h"

struct waiting_thread {
	uint64_t time;
	char *channel; /* The kernel function in which the thread waits, or NULL. */
	/* The stack has no registers if we may not read them, or if the thread ran meanwhile. */
	struct raw_stack stack;
	void *storage; /* All that `stack` points to is here, so this structure may be moved. */
};

/* Returns a number that changes whenever the thread runs. */
uint64_t waiting_thread_progress(pid_t pid, pid_t tid);
/*
 * Reads a blocked thread, with up to `copy_size` bytes of its stack. Returns false if the thread is
 * running, runnable or gone. Call waiting_thread_deinit() either way.
 */
bool waiting_thread_read(pid_t pid, pid_t tid, size_t copy_size, struct waiting_thread *ret);
/* Returns a line for each of the thread's kernel functions, or NULL without root. The caller frees
 * it. */
char *waiting_thread_kernel_stack(pid_t pid, pid_t tid);
void waiting_thread_deinit(struct waiting_thread *thread);
