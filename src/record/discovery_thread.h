/* discovery_thread.h - a thread that watches a scope for new runtimes. */
#pragma once

#include <pthread.h>

#include "diagnostics/discovery.h"
#include "record/target_spec.h"

/* It does nothing while it is zeroed. */
struct lookout {
	const struct scope *scope;
	int changed_fd, stop_fd;
	struct scout scout;
	pthread_t thread;
	pthread_mutex_t lock;
	pid_list found;
};

/* Takes the first look before it returns. Later finds are announced on the eventfd `changed_fd`. */
struct error *lookout_start(struct lookout *lookout, const struct scope *scope, int changed_fd);
/* Appends what was found since the last call. */
void lookout_take(struct lookout *lookout, pid_list *out);
void lookout_stop(struct lookout *lookout);
