/* perf_state.h - what perf.c, which opens the events, shares with perf_drain.c, which reads them.
 */
#pragma once

#include <sched.h>

#include "base/map.h"
#include "kernel/cycles.h"
#include "kernel/rings.h"
#include "kernel/sample_scope.h"
#include "kernel/target_filter.h"

/* The owner of an event is a pid, or one of these. */
enum { OWNER_CPUS = -1, OWNER_CGROUP = -2 };

/* What a set of events is opened on. */
struct attachment {
	pid_t owner;
	/* The `pid` argument of perf_event_open(): a thread id, a cgroup's descriptor, or -1. */
	int subject;
	bool is_command;
	const cpu_set_t *cpus; /* NULL for all */
	/* It is only SOURCE_CPU, on the cgroup of the process `owner`; see sample_scope.h. */
	bool samples_cgroup;
};

struct descriptor {
	int fd, cpu;
	pid_t owner;
	uint64_t id;
	const struct perf_source *source;
	bool samples_cgroup;
	bool is_paused;
};

/* The perf event that a record comes from. */
struct origin {
	const struct perf_source *source;
	struct sample_scope *scope; /* NULL unless the event's owner is a process */
	bool samples_cgroup;
};

/* What read() returns for a perf event. */
struct reading {
	uint64_t count, running_ns, lost;
};

/*
 * The counts of lost records in one ring class. The kernel announces a loss only with the next
 * record that fits, so we also read each event's loss counter.
 */
struct losses {
	uint64_t announced;	   /* The sum of the PERF_RECORD_LOST records. */
	uint64_t of_closed_events; /* The sum of the counters that perf_detach() has closed. */
	uint64_t reported;	   /* The total that the handler has been told of. */
	bool suspected;		   /* A ring was nearly full, so the counters need reading. */
};

struct perf {
	const perf_source_list *sources;
	struct target_filter *filter; /* or NULL */
	cpu_set_t online;
	char *cgroup; /* the directory of OWNER_CGROUP, or NULL */
	struct rings rings[RING_CLASSES];
	struct losses losses[RING_CLASSES];
	VEC(struct descriptor) descriptors;
	struct map origins; /* by event id */
	struct map scopes;  /* from an owner to its `struct sample_scope` */
	uint64_t foreign_samples, foreign_samples_since;
	/* How many features open_source() leaves out, newest first, as this kernel refused them. */
	int missing_features;

	/* Set by perf_attach() if a thread was created during the attach; see is_duplicate(). */
	bool may_have_duplicates;
	/* For each tid, a map from source and CPU to the one event id whose records we keep. */
	struct map chosen_ids;

	uint64_t counters_read_at, speeds_read_at;
	struct cycle_weights weights;
};

struct reading perf_read_event(int fd);
struct error *perf_open_attachment(struct perf *perf, struct attachment attachment);
/* The events of a thread survive a CPU's time offline. Those of a CPU or a cgroup do not. */
void perf_take_in_new_cpus(struct perf *perf);
/* Removes an entry of `chosen_ids`. */
void perf_forget_choices(struct perf *perf, struct map *choices);
