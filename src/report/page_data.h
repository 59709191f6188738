/*
 * page_data.h - samples, reduced to a size that the HTML page can hold.
 *
 * Each view is kept twice: as sums by stack for the whole trace, and as entries that also have a
 * thread and a time. To keep the page quick to open, the entries' times are made coarser, and then
 * rare stacks are merged. Weight is only ever moved, so totals stay exact.
 */
#pragma once

#include "analysis/analysis.h"
#include "analysis/call_tree.h"
#include "analysis/top.h"

/*
 * A weight that is spread evenly over an interval. `start` is in ns from the start of the trace's
 * selected range. An entry that is shorter than a slot is widened to its slot, so that it can be
 * merged with others of the same view, thread and node.
 */
struct page_entry {
	uint64_t start, length, weight;
	uint32_t node;			/* a node of the tree; in VIEW_STATES, an `enum state` */
	uint32_t thread : 27, view : 5; /* `thread` is a thread's index plus 1, or 0 for none. */
};

/* A zeroed struct is empty. */
struct page_data {
	struct call_tree tree;
	VEC(uint64_t) sums[VIEWS]; /* by node */
	/* By node: the function that gets its self time, or NULL for the node's own. */
	VEC(const struct function *) self_functions[VIEWS];
	struct top tops[VIEWS]; /* for the whole trace, exact however many stacks are merged */
	VEC(struct page_entry) entries;
	size_t merged; /* how many entries the last merge left */
	uint64_t slot; /* the time resolution in ns, a power of two of microseconds */
	bool sums_pruned, entries_pruned;
	/* page_data_finish() sets this: each node's number on the page plus 1, or 0 if unused. */
	VEC(uint32_t) node_ids;
};

void page_data_add(struct page_data *data, const struct analysis *a, const struct sample *sample);
void page_data_finish(struct page_data *data, uint64_t duration);
void page_data_deinit(struct page_data *data);
