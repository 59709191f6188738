/*
 * wakeup_filter.h - pick the targets' wake-ups out of those of the whole machine.
 *
 * The kernel's own filter can name only the threads that exist when it is set, so we filter here.
 * Other threads' wake-ups never reach the queue.
 */
#pragma once

#include "kernel/perf.h"

struct pending_wakeup {
	uint64_t time;
	uint32_t host_tid, cpu, waker_pid, waker_tid;
};

/* A zeroed filter does nothing until wakeup_filter_enable(). */
struct wakeup_filter {
	bool enabled, nested;
	const struct perf_source *source; /* that of the wake-ups, once there has been one */
	size_t flags_offset, tid_offset;  /* of two fields in its samples */
	/* From the host's thread id, which tracepoint fields use, to our ids. */
	struct map threads;
	struct map host_tids; /* From our thread id to the host's. */
	VEC(struct pending_wakeup) pending;
	VEC(uint32_t) ended;
};

void wakeup_filter_enable(struct wakeup_filter *wakeups);
void wakeup_filter_deinit(struct wakeup_filter *wakeups);
/* Adds the process's present threads. Call it once perf is reporting the process's new ones. */
void wakeup_filter_add_process(struct wakeup_filter *wakeups, pid_t pid);
/* Notes the fork or exit of a recorded process's thread. It ignores other events. */
void wakeup_filter_follow(struct wakeup_filter *wakeups, const struct kernel_event *event);
/* Takes in a sample from RING_WAKEUPS. `ours` is true if it was taken in a recorded process. */
void wakeup_filter_take(struct wakeup_filter *wakeups, const struct kernel_event *event, bool ours);
/*
 * Hands the recorded threads' wake-ups to `handler`, as KERNEL_WAKEUP. Call it after a drain, when
 * all new threads are known.
 */
void wakeup_filter_select(struct wakeup_filter *wakeups, kernel_event_handler *handler,
			  void *context);
