/* cpu_split.h - divide CPU time among the user's code, libraries, the runtime and the kernel. */
#pragma once

#include "analysis/view.h"
#include "analysis/votes.h"

enum cpu_part {
	PART_USER,
	PART_LIBRARIES,
	PART_GC,
	PART_JIT,
	PART_RUNTIME,
	PART_KERNEL,
	PART_UNKNOWN,
	CPU_PARTS,
};

/* A zeroed struct is empty. */
struct cpu_split {
	uint64_t ns[CPU_PARTS], total_ns;
	/* The time whose leaf stands for nameless frames of the runtime, and that with only an
	 * address. */
	uint64_t folded_ns, bare_ns;
	struct votes bare_modules;
};

/* Adds a sample of the CPU view. */
void cpu_split_add(struct cpu_split *split, const struct sample *sample);
/* These return a word for scripts, and words for people. */
const char *cpu_part_key(enum cpu_part part);
const char *cpu_part_title(enum cpu_part part);
