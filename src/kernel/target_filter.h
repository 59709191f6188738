/*
 * target_filter.h - pick the targets' samples and context switches out of the machine's, with BPF.
 *
 * A perf event on a thread is stopped and started at each of its switches, which costs microseconds
 * for a timer. An event on a CPU is not, but sees every process. With this filter it writes only
 * the targets' records.
 *
 * The filter also saves most stack copies of a thread that switches very often. It skips the copy,
 * and makes it up when the thread comes back, if the wait was long after all. That needs the
 * tracepoint sched_exit_tp of Linux 6.16.
 */
#pragma once

#include "base/clock.h"
#include "kernel/perf_source.h"

/* Only a time off the CPU that is shorter than this may lack its stack. */
#define SHORT_WAIT (800 * MICROSECOND)

struct target_filter;

/* Returns NULL if BPF cannot be used. With `wants_switches`, it also tries to follow switches. */
struct target_filter *target_filter_open(bool wants_switches);
/* Changes `source` to one for each CPU, if the filter can serve it. */
void target_filter_adopt(const struct target_filter *filter, struct perf_source *source);
/* Connects an event of an adopted source. Returns false, with errno set, on failure. */
bool target_filter_connect(struct target_filter *filter, const struct perf_source *source, int cpu,
			   int fd);
void target_filter_set(struct target_filter *filter, pid_t pid, bool is_target);
/* Reports the events that a sample of switches or of their stacks stands for. */
void target_filter_read_sample(struct target_filter *filter, struct kernel_event *event,
			       kernel_event_handler *handler, void *context);
/* The newest switches are in no ring yet. Copy them before each drain, and read them after it. */
void target_filter_copy_switches(struct target_filter *filter);
void target_filter_read_switches(struct target_filter *filter, const struct perf_source *source,
				 kernel_event_handler *handler, void *context);
/* Reports, once each, the threads that have been off the CPU for long without a stack copy. */
void target_filter_find_long_waits(struct target_filter *filter, uint64_t now,
				   void (*found)(void *context, uint32_t pid, uint32_t tid),
				   void *context);
void target_filter_close(struct target_filter *filter);
