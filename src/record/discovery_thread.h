/* discovery_thread.h - a thread that watches a scope for new runtimes. */
#pragma once

#include <pthread.h>

#include "diagnostics/discovery.h"
#include "record/target_spec.h"

/* It does nothing while it is zeroed. */
struct discovery_thread {
	const struct target_spec *spec;
	int changed_fd, stop_fd;
	struct discovery discovery;
	pthread_t thread;
	pthread_mutex_t lock;
	pid_list found;
};

/* Takes the first look before it returns. Later finds are announced on the eventfd `changed_fd`. */
struct error *discovery_thread_start(struct discovery_thread *discovery_thread,
				     const struct target_spec *spec, int changed_fd);
/* Appends what was found since the last call. */
void discovery_thread_take(struct discovery_thread *discovery_thread, pid_list *out);
void discovery_thread_stop(struct discovery_thread *discovery_thread);
