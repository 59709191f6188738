/*
 * page_data.h - observations boiled down to what a page can hold.
 *
 * Each view is kept twice: as sums by stack for the whole trace, and as entries that also tell
 * thread and time apart. To keep the page quick to open, entries give up fine times and then rare
 * stacks. Weight is only ever moved, so totals stay exact.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/call_tree.h"
#include "analysis/top.h"

/*
 * `weight` is spread evenly over `length`, in ns from the start. What is shorter than a slot is
 * widened to its slot, so that it can be added to its like.
 */
struct page_entry {
	uint64_t start, length, weight;
	uint32_t node;			/* in VIEW_STATES, the state */
	uint32_t thread : 27, view : 5; /* a thread's index plus 1, or 0 */
};

/* Start it zeroed. */
struct page_data {
	struct call_tree tree;
	VEC(uint64_t) sums[VIEWS]; /* by node */
	/* By node: the function that gets its self time, or NULL for the node's own. */
	VEC(const struct function *) self_functions[VIEWS];
	struct top tops[VIEWS]; /* for the whole trace, exact however many stacks are merged */
	VEC(struct page_entry) entries;
	size_t merged; /* entries after the last merge */
	uint64_t slot; /* a power of two of microseconds, in ns */
	bool sums_pruned, entries_pruned;
	VEC(uint32_t) node_ids; /* once finished: each node's number plus 1; 0 if unused */
};

void page_data_add(struct page_data *data, const struct analysis *a, const struct sample *sample);
void page_data_finish(struct page_data *data, uint64_t duration);
void page_data_deinit(struct page_data *data);
