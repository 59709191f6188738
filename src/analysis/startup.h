/*
 * startup.h - divide the wall time of a process's start among what it was waiting for.
 *
 * Each moment goes to the main thread if that runs. Otherwise it goes to another thread that runs,
 * then to one that waits in the user's code, and last to the main thread's own wait. The runtime's
 * background threads hold nothing up, and are left out.
 */
#pragma once

#include "analysis/analysis.h"

#define STARTUP_VIEWS (1U << VIEW_CPU | 1U << VIEW_STATES | 1U << VIEW_THREAD_TIME)

enum startup_part {
	STARTUP_RUNTIME,
	STARTUP_ASSEMBLIES,
	STARTUP_TYPES,
	STARTUP_JIT,
	STARTUP_GC,
	STARTUP_CODE,
	STARTUP_WAITS,
	STARTUP_AWAITS,
	STARTUP_TRACING,
	STARTUP_PARTS,
};

/* A method, an assembly or a kind of wait, with its time in one part. */
struct startup_cause {
	enum startup_part part;
	const struct location *location;
	uint64_t ns;
};

/* What one thread did from `start` to `end`. */
struct startup_interval {
	uint64_t start, end;
	const struct location *cause; /* or NULL */
	uint8_t part;
};

struct startup_thread {
	VEC(struct startup_interval) samples, running, waits;
	/* The samples from these indices on wait for the event that names what they worked on. */
	size_t unnamed_jit, unnamed_load;
};

struct startup_process {
	uint64_t attached_at, first_request;
	VEC(struct startup_interval) awaits; /* the Await records that have a line */
	struct map suspensions;		     /* by task id */
};

/* A zeroed struct is empty. */
struct startup {
	VEC(struct startup_thread) threads;    /* by thread index */
	VEC(struct startup_process) processes; /* by process index */
	size_t intervals;
	uint64_t full_at; /* when there was no room for more intervals, or 0 */

	/* startup_finish() sets the rest. */
	const struct process *process; /* NULL if the trace has the start of no .NET process */
	enum { UNTIL_REQUEST, UNTIL_EXIT, UNTIL_TRACE_ENDS } until;
	uint64_t total, ns[STARTUP_PARTS];
	VEC(struct startup_cause) causes; /* heaviest first */
};

void startup_add_sample(struct startup *startup, const struct sample *sample);
void startup_add_record(struct startup *startup, const struct analysis *analysis,
			const struct thread *thread, const struct record *record);
void startup_finish(struct startup *startup, const struct analysis *analysis);
void startup_deinit(struct startup *startup);
