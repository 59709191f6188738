/* proc_stack.h - look at a thread that is blocked, through /proc, without stopping or waking it. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "trace/raw_stack.h"

struct waiting_thread {
	uint64_t time;
	char *channel; /* the kernel function in which it waits, or NULL */
	/* Without registers if we may not read them, or if the thread ran while we did. */
	struct raw_stack stack;
	struct buf copy;
};

/* A number that changes whenever the thread runs. */
uint64_t waiting_thread_progress(pid_t pid, pid_t tid);
/* False if the thread is running or runnable. Call waiting_thread_deinit() either way. */
bool waiting_thread_read(pid_t pid, pid_t tid, size_t copy_size, struct waiting_thread *ret);
void waiting_thread_deinit(struct waiting_thread *thread);
