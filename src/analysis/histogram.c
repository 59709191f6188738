#include "analysis/histogram.h"

#include <string.h>

/* A bucket's durations share this many leading bits. None is finer than 2^FINEST_SHIFT ns. */
#define SIGNIFICANT_BITS 8
#define FINEST_SHIFT 10

void histogram_add_bucket(struct histogram *h, uint64_t lowest, uint64_t ns, uint64_t times)
{
	size_t count = vec_count_at_most(&h->buckets, lowest);

	if (!count || h->buckets.at[count - 1].lowest != lowest) {
		vec_extend(&h->buckets, h->buckets.len + 1);
		memmove(h->buckets.at + count + 1, h->buckets.at + count,
			(h->buckets.len - 1 - count) * sizeof(*h->buckets.at));
		h->buckets.at[count++] = (struct bucket){ .lowest = lowest };
	}
	h->buckets.at[count - 1].count += times;
	h->buckets.at[count - 1].sum += ns * times;
	h->count += times;
	h->sum += ns * times;
	h->max = MAX(h->max, ns);
}

void histogram_add(struct histogram *h, uint64_t ns)
{
	int shift = MAX(64 - __builtin_clzl(ns | 1) - SIGNIFICANT_BITS, FINEST_SHIFT);

	histogram_add_bucket(h, ns >> shift << shift, ns, 1);
}

uint64_t histogram_percentile(const struct histogram *h, unsigned percent)
{
	uint64_t rank = (h->count * percent + 99) / 100, seen = 0;

	vec_each(bucket, &h->buckets) {
		seen += bucket->count;
		if (seen >= rank)
			return rank == h->count ? h->max : bucket->sum / MAX(bucket->count, 1);
	}
	return 0;
}

struct bucket histogram_above(const struct histogram *h, uint64_t lowest)
{
	struct bucket all = { .lowest = lowest };

	vec_each(bucket, &h->buckets) {
		all.count += bucket->lowest >= lowest ? bucket->count : 0;
		all.sum += bucket->lowest >= lowest ? bucket->sum : 0;
	}
	return all;
}

void histogram_deinit(struct histogram *h)
{
	vec_free(&h->buckets);
}
