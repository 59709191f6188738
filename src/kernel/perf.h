/* perf.h - open a list of sources on a changing set of processes, and collect their events. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "kernel/perf_source.h"
#include "kernel/target_filter.h"

typedef VEC(struct pollfd) pollfd_list;

struct perf;

struct perf_access {
	bool kernel;   /* samples and stacks may include the kernel */
	bool cpu_wide; /* other processes' events may be seen */
};

/* Finds what perf may show us. Fails if we cannot open events on `pid` (0 for ourselves) at all. */
struct error *perf_check_access(pid_t pid, struct perf_access *ret);
/*
 * Returns true if the kernel can filter events by this cgroup, which needs the perf_event
 * controller.
 */
bool perf_can_select_cgroup(const char *directory);
/* Makes `source` take `frequency` CPU samples a second, by cpu-cycles if that works here. */
void perf_choose_cpu_source(struct perf_source *source, uint32_t frequency);

/* Returns `frequency`, or a lower one if it is over kernel.perf_event_max_sample_rate. */
uint32_t perf_allowed_frequency(uint32_t frequency);
/* Raises the limit on open files as far as it goes, and returns how many threads can then have so
 * many sources each. */
size_t perf_thread_capacity(size_t sources);
/* Raises it too, and returns whether `sources` take few enough descriptors on so many threads. */
bool perf_is_cheap_for_threads(const perf_source_list *sources, size_t threads);

/*
 * Opens the rings and starts the CPU-wide sources; the perf_attach functions start the others.
 * `sources` and `filter`, which may be NULL, must outlive the result. `frequency` is that of the
 * CPU samples.
 */
struct error *perf_open(const perf_source_list *sources, struct target_filter *filter,
			uint32_t frequency, struct perf **ret);
/* Starts the sources on all present and future threads of `pid`. */
struct error *perf_attach(struct perf *perf, pid_t pid);
/* Starts the sources on a process and all its descendants, from its next exec on. */
struct error *perf_attach_command(struct perf *perf, pid_t pid);
/* Starts the sources on everything that runs in a cgroup, and detaches from any earlier cgroup. */
struct error *perf_attach_cgroup(struct perf *perf, const char *directory);
/* Undoes perf_attach(). Events of the process that are still in the rings are dropped. */
void perf_detach(struct perf *perf, pid_t pid);
void perf_add_pollfds(const struct perf *perf, pollfd_list *out);
/*
 * Empties the rings. Mappings are read last, so all those that a sample needs have been seen by the
 * time this returns. The `count` of a CPU sample is the time it stands for, in ns.
 */
void perf_drain(struct perf *perf, kernel_event_handler *handler, void *context);
/* Lets the kernel overwrite all the events that were handed out with `in_ring` set. */
void perf_reclaim(struct perf *perf);
/*
 * Returns true if `in_ring` events fill so much of a ring that perf_reclaim() cannot wait for the
 * next drain.
 */
bool perf_needs_room(const struct perf *perf);
/* Stops all sources, drains, and reports the loss that the kernel has not announced yet. */
void perf_stop(struct perf *perf, kernel_event_handler *handler, void *context);
void perf_free(struct perf *perf);
