/*
 * self_check.h - compare the figures of a finished analysis with what they have to add up to.
 *
 * A difference is reported as it is. It is never spread over functions or states.
 */
#pragma once

#include "analysis/analysis.h"

/* The frame that stands for CPU time without samples, in a profile that has room for no note. */
#define UNEXPLAINED_FRAME "[unexplained]"

/* The CPU samples against the kernel's CPU time, over the spans for which that is known. */
struct cpu_check {
	bool has_kernel_time; /* It is false for an older trace, and if one thread is selected. */
	bool is_compared;     /* The kernel's CPU samples were being recorded too. */
	uint64_t kernel_ns, sampled_ns;
	/*
	 * These are summed over processes, so that one's excess does not hide another's gap.
	 * `sampled_ns` + `unexplained_ns` - `excess_ns` equals `kernel_ns`.
	 */
	uint64_t unexplained_ns, excess_ns;
	uint64_t unchecked_ns; /* the samples outside those spans */
	/* The likely cause of each difference, or NULL if it is too small to matter. */
	const char *unexplained_cause, *excess_cause;
};

/* The threads' running time against the number of CPUs times the duration. */
struct running_check {
	bool is_made;
	uint64_t running_ns, capacity_ns;
	uint64_t excess_ns;
	const char *cause; /* NULL if the excess is too small to matter */
};

/* Each thread's time in all states against its lifetime. */
struct states_check {
	bool is_made;
	uint64_t lifetime_ns;
	uint64_t states_ns;	 /* This includes the state "unknown". */
	uint64_t unexplained_ns; /* the part of the lifetimes that has no known state */
	uint64_t excess_ns;	 /* the time by which threads' states exceed their lifetimes */
	const char *cause;	 /* NULL if the unexplained time is too small to matter */
};

struct self_check {
	struct cpu_check cpu;
	struct running_check running;
	struct states_check states;
};

struct self_check self_check_of(const struct analysis *analysis);
/* Returns the CPU time of one process that has no samples, or 0 if it is too small to matter. */
uint64_t self_check_unexplained_cpu(const struct analysis *analysis, const struct process *process);
/*
 * Returns a sentence on how the CPU samples differ from the kernel's CPU time, or NULL if they
 * agree or are not compared. The caller frees it.
 */
char *cpu_check_warning(const struct cpu_check *check);
