/* perf.h - open a list of sources on a changing set of processes, and collect their events. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "kernel/perf_source.h"

typedef VEC(struct perf_source) perf_source_list;
typedef VEC(struct pollfd) pollfd_list;
/* A `KERNEL_LOST` event has only a count, a time and a source of the ring that overflowed. */
typedef void kernel_event_handler(void *context, struct kernel_event *event);

struct perf;

struct perf_access {
	bool kernel;   /* samples and stacks may include the kernel */
	bool cpu_wide; /* other processes' events may be seen */
};

/* Fails if we may not open perf events on `pid` at all. 0 stands for ourselves. */
struct error *perf_check_access(pid_t pid, struct perf_access *ret);
/* Whether the kernel can select a cgroup's events itself. That takes its perf_event controller. */
bool perf_can_select_cgroup(const char *directory);
/* Makes `source` take `frequency` CPU samples a second, by cpu-cycles if that works here. */
struct error *perf_choose_cpu_source(struct perf_source *source, uint32_t frequency);
/* How many threads the limit on open files leaves room for, after raising it as far as it goes. */
size_t perf_thread_capacity(const perf_source_list *sources);

/* Borrows `sources`, and starts those that are CPU-wide. `frequency` is the CPU source's. */
struct error *perf_open(const perf_source_list *sources, uint32_t frequency, struct perf **ret);
/* Each of these starts the other sources: on all present and future threads of `pid`; */
struct error *perf_attach(struct perf *perf, pid_t pid);
/* on a process and all that it starts, from its next exec on; */
struct error *perf_attach_command(struct perf *perf, pid_t pid);
/* or on all that runs in a cgroup, in place of any earlier one. */
struct error *perf_attach_cgroup(struct perf *perf, const char *directory);
/* Undoes perf_attach(). Events of the process that are still in the rings are dropped. */
void perf_detach(struct perf *perf, pid_t pid);
void perf_add_pollfds(const struct perf *perf, pollfd_list *out);
/*
 * Empties the rings. Mappings are read last, so all those that a sample needs have been seen by the
 * time this returns. The `count` of a CPU sample is the time it stands for, in ns.
 */
void perf_drain(struct perf *perf, kernel_event_handler *handler, void *context);
/* Lets the kernel overwrite all the events that drains have lent. */
void perf_reclaim(struct perf *perf);
/* Whether those take so much of a ring that this cannot wait for the next drain. */
bool perf_needs_room(const struct perf *perf);
/* Stops all sources, drains, and reports the loss that the kernel has not announced yet. */
void perf_stop(struct perf *perf, kernel_event_handler *handler, void *context);
void perf_free(struct perf *perf);
