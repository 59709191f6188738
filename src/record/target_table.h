/*
 * target_table.h - track the processes in a recording, and our connections to their runtimes.
 *
 * The table belongs to the draining thread, and never waits for a process. It queues each process's
 * MESSAGE_PROCESS before any other message about that process.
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

/* Set `spec`, `shared`, `perf`, `wakeups`, `discovery_thread` and `listener`, and zero the rest. */
struct target_table {
	const struct target_spec *spec;
	struct connection_context shared;
	struct perf *perf; /* NULL if kernel events are off. */
	struct wakeup_filter *wakeups;
	struct discovery_thread *discovery_thread;
	struct target_listener listener;

	pid_list found;	      /* New runtimes from discovery, for target_table_update() to add. */
	struct map processes; /* pid to `struct tracked_process *` */
	/*
	 * The processes that each update checks: those that the spec names, that have or await a
	 * connection, or that are ending.
	 */
	VEC(struct tracked_process *) watched;
	struct tracked_process *last_used;
	uint64_t serials, start, swept_at;
	uint64_t cgroup_inode;
	/*
	 * With `filters_by_cgroup`, the cgroup's processes. They are read on demand, at most once
	 * for each drain.
	 */
	pid_list cgroup_members;
	bool has_cgroup_members;
	size_t named; /* How many of the processes that the spec names are still in the table. */
	struct error *failure; /* Why the sole target failed, or NULL. The caller takes it over. */
};

/* Starts the kernel's events on the spec's targets, and connects to their runtimes. */
struct error *target_table_start(struct target_table *targets, uint64_t start);
bool target_table_has(struct target_table *targets, uint32_t pid);
/*
 * Updates the table from an event that is about to be queued. Pass the events of RING_TASKS in time
 * order. Messages that must precede the event are added to `batch`. Returns false if the event is
 * from outside the cgroup, and has to be dropped.
 */
bool target_table_note(struct target_table *targets, const struct kernel_event *event,
		       struct batch *batch);
/* Takes the discovery thread's results. Call it before each drain. */
void target_table_prepare(struct target_table *targets);
/* Starts and ends connections, and removes ended processes. Call it after each drain. */
void target_table_update(struct target_table *targets);
/* Returns true if some connection has yet to start its sessions. */
bool target_table_is_attaching(const struct target_table *targets);
/* Returns true if the command, or all the processes that the spec names, have ended. */
bool target_table_is_over(const struct target_table *targets);
/* Stops the connections, waits for them, and frees the table. Call it after the last drain. */
void target_table_finish(struct target_table *targets, uint64_t end);
/* Asks each runtime for a full collection, and tells whether any has yet to finish that. */
void target_table_request_collections(struct target_table *targets);
bool target_table_is_collecting(const struct target_table *targets);
