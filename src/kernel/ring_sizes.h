/* ring_sizes.h - divide one total of locked memory among the rings of all classes and CPUs. */
#pragma once

#include "kernel/perf_source.h"

/* Returns how much all rings together may take on this machine, for this user. */
size_t ring_memory_limit(size_t cpus);
/* Returns how large a source would like each of its rings to be. */
size_t ring_size_wanted(const struct perf_source *source, uint32_t frequency);
/* Halves the largest of the `sizes` until they fit in `limit` on all `cpus`. A size of 0 stays. */
void ring_sizes_fit(size_t sizes[RING_CLASSES], size_t cpus, size_t limit);
