/*
 * wakeups.h - pick the target's wake-ups out of those of the whole machine.
 *
 * The kernel's own filter can name only the threads that exist when it is set. The others' events
 * go no further than this.
 */
#pragma once

#include "kernel/perf.h"

struct pending_wakeup {
	uint64_t time;
	uint32_t host_tid, cpu, waker_pid, waker_tid;
};

/* It does nothing while it is zeroed. */
struct wakeups {
	pid_t pid;
	bool nested;
	const struct source *source;
	struct map tids; /* from the id in tracepoint fields, which is the host's, to ours */
	VEC(struct pending_wakeup) pending;
	VEC(uint32_t) ended;
};

/* Call this with perf already reporting on the process. */
void wakeups_init(struct wakeups *wakeups, pid_t pid);
void wakeups_deinit(struct wakeups *wakeups);
/* Show it every event. Returns true for those that are its own. */
bool wakeups_take(struct wakeups *wakeups, const struct kernel_event *event);
/* After a drain, when all new threads are known: hands over the target's, as KERNEL_WAKEUP. */
void wakeups_select(struct wakeups *wakeups, kernel_event_handler *handler, void *context);
