/*
 * target_table.h - the processes in a recording, as they come and go, and our links to their
 * runtimes.
 *
 * It belongs to the thread that drains the rings, and never waits for a process. It tells the
 * pipeline of each before anything else about it arrives there.
 */
#pragma once

#include "record/connection.h"
#include "record/discovery_thread.h"
#include "record/wakeup_filter.h"

struct target_listener {
	void (*attached)(void *context, const struct connection *connection);
	void (*notice)(void *context, const char *text);
	void *context;
};

/* Set the first five members, and zero the rest. */
struct target_table {
	const struct target_spec *spec;
	struct connection_context shared;
	struct perf *perf; /* NULL without the kernel */
	struct wakeup_filter *wakeups;
	struct target_listener listener;

	struct discovery_thread discovery_thread;
	pid_list found;
	struct map processes;		       /* pid to `struct tracked_process *` */
	VEC(struct tracked_process *) watched; /* those with a link, or about to end */
	struct tracked_process *last_used;
	uint64_t serials, start, swept_at;
	uint64_t cgroup_inode;
	pid_list cgroup_members; /* where we sift; read once for each drain, if there is cause */
	bool has_cgroup_members;
	size_t named;	       /* of the scope's own processes, those still alive */
	struct error *failure; /* of the sole target; the caller takes it over */
};

/* Starts the kernel's events on the scope, and the links to the runtimes in it. */
struct error *target_table_start(struct target_table *targets, uint64_t start);
bool target_table_has(struct target_table *targets, uint32_t pid);
/*
 * Show it the events that are to be queued, those of tasks in time order. Anything that has to go
 * ahead of the event is added to `batch`. Returns false if the event is an outsider's after all.
 */
bool target_table_note(struct target_table *targets, const struct kernel_event *event,
		       struct batch *batch);
/* Call these before and after each drain. */
void target_table_prepare(struct target_table *targets);
void target_table_update(struct target_table *targets);
/* Whether some link has yet to start its sessions. */
bool target_table_is_attaching(const struct target_table *targets);
/* Whether all that the recording was for has ended. */
bool target_table_is_over(const struct target_table *targets);
/* After the last drain. Stops the links, and waits for them. */
void target_table_finish(struct target_table *targets, uint64_t end);
