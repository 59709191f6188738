/*
 * cycles.h - the time that a sample of the cycle counter stands for, on each CPU.
 *
 * A fixed number of cycles takes longer on a slow core than on a fast one, and cores change their
 * speed. So each CPU's cycles are compared with the time in which they were counted.
 */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

struct cycle_reading {
	uint64_t cycles, ns;
};

/* Set `period` and `usual_ns`, and zero the rest. */
struct cycle_weights {
	uint64_t period;   /* the cycles of one sample */
	uint64_t usual_ns; /* for a CPU that has not been measured */
	VEC(struct cpu_speed {
		struct cycle_reading baseline;
		uint64_t sample_ns;
	}) cpus;
};

/* Takes a CPU's totals so far. Its weight changes once they have grown enough to be compared. */
void cycle_weights_update(struct cycle_weights *weights, uint32_t cpu, struct cycle_reading total);

static inline uint64_t cycle_weights_of(const struct cycle_weights *weights, uint32_t cpu)
{
	return (cpu < weights->cpus.len ? weights->cpus.at[cpu].sample_ns : 0) ?: weights->usual_ns;
}

typedef VEC(struct cycle_reading) cycle_reading_list;

/* Sets each CPU's `ns` to the time that it has not been idle, by the text of /proc/stat. */
void cycle_readings_set_busy_time(cycle_reading_list *readings, char *proc_stat);
