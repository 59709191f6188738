/* discovery_thread.h - a thread that looks for new runtimes in the processes of a target spec. */
#pragma once

#include <pthread.h>

#include "diagnostics/discovery.h"
#include "record/target_spec.h"

/* A zeroed one is valid: taking from it and stopping it do nothing. */
struct discovery_thread {
	const struct target_spec *spec;
	int changed_fd, stop_fd;
	struct discovery discovery;
	pthread_t thread;
	pthread_mutex_t lock;
	pid_list found;
	_Atomic bool has_scanned;
};

/*
 * Starts the thread, and waits up to three seconds for its first scan. Each scan that finds a
 * runtime writes to the eventfd `changed_fd`.
 */
struct error *discovery_thread_start(struct discovery_thread *discovery_thread,
				     const struct target_spec *spec, int changed_fd);
/* Appends the processes in which a runtime was found since the last call. */
void discovery_thread_take(struct discovery_thread *discovery_thread, pid_list *out);
void discovery_thread_stop(struct discovery_thread *discovery_thread);
