/* histogram.h - a distribution of durations, whose percentiles are right within 1%. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

struct bucket {
	uint64_t lowest, count, sum;
};

/* A zeroed struct is empty. */
struct histogram {
	VEC(struct bucket) buckets; /* only those that are used, in rising order */
	uint64_t count, sum, max;
};

void histogram_add(struct histogram *histogram, uint64_t ns);
/* Adds `ns` a number of times, for a caller that has buckets of its own. This one starts at
 * `lowest`. */
void histogram_add_bucket(struct histogram *histogram, uint64_t lowest, uint64_t ns,
			  uint64_t times);
/* Returns the duration that `percent` of all are at or below, or 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
/* Returns the count and the sum of the durations from about `lowest` up. */
struct bucket histogram_above(const struct histogram *histogram, uint64_t lowest);
void histogram_deinit(struct histogram *histogram);
