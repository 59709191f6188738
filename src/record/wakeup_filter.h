/*
 * wakeup_filter.h - pick the targets' wake-ups out of those of the whole machine.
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

/* It does nothing until wakeup_filter_enable(). */
struct wakeup_filter {
	bool enabled, nested;
	const struct perf_source *source;
	struct map threads;   /* from the id in tracepoint fields, which is the host's, to ours */
	struct map host_tids; /* the other way */
	VEC(struct pending_wakeup) pending;
	VEC(uint32_t) ended;
};

void wakeup_filter_enable(struct wakeup_filter *wakeups);
void wakeup_filter_deinit(struct wakeup_filter *wakeups);
/* Call this with perf already reporting on the process. */
void wakeup_filter_add_process(struct wakeup_filter *wakeups, pid_t pid);
/* For the births and deaths of the recorded processes' threads. */
void wakeup_filter_follow(struct wakeup_filter *wakeups, const struct kernel_event *event);
/* For a sample from RING_WAKEUPS. `ours` says whether it was taken in a recorded process. */
void wakeup_filter_take(struct wakeup_filter *wakeups, const struct kernel_event *event, bool ours);
/* After a drain, when all new threads are known: hands over ours, as KERNEL_WAKEUP. */
void wakeup_filter_select(struct wakeup_filter *wakeups, kernel_event_handler *handler,
			  void *context);
