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

struct roster_listener {
	void (*attached)(void *context, const struct link *link);
	void (*notice)(void *context, const char *text);
	void *context;
};

/* Set the first five members, and zero the rest. */
struct roster {
	const struct scope *scope;
	struct link_setting setting;
	struct perf *perf; /* NULL without the kernel */
	struct wakeups *wakeups;
	struct roster_listener listener;

	struct lookout lookout;
	pid_list found;
	struct map members;	      /* pid to `struct member *` */
	VEC(struct member *) watched; /* those with a link, or about to end */
	struct member *last_used;
	uint64_t serials, start, swept_at;
	uint64_t cgroup_inode;
	pid_list cgroup_members; /* where we sift; read once for each drain, if there is cause */
	bool has_cgroup_members;
	size_t named;	       /* of the scope's own processes, those still alive */
	struct error *failure; /* of the sole target; the caller takes it over */
};

/* Starts the kernel's events on the scope, and the links to the runtimes in it. */
struct error *roster_start(struct roster *roster, uint64_t start);
bool roster_has(struct roster *roster, uint32_t pid);
/*
 * Show it the events that are to be queued, those of tasks in time order. Anything that has to go
 * ahead of the event is added to `batch`. Returns false if the event is an outsider's after all.
 */
bool roster_note(struct roster *roster, const struct kernel_event *event, struct batch *batch);
/* Call these before and after each drain. */
void roster_prepare(struct roster *roster);
void roster_update(struct roster *roster);
/* Whether some link has yet to start its sessions. */
bool roster_is_attaching(const struct roster *roster);
/* Whether all that the recording was for has ended. */
bool roster_is_over(const struct roster *roster);
/* After the last drain. Stops the links, and waits for them. */
void roster_finish(struct roster *roster, uint64_t end);
