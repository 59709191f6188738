/* sample_table.h - the page's samples, which samples.h fills in and thinning.h makes smaller. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/top.h"
#include "page/names.h"

/* A weight at a point in time, or spread evenly over an interval. */
struct page_entry {
	uint64_t start, length; /* in ns; `start` counts from the start of the trace */
	uint64_t weight;
	uint32_t thread; /* its index plus 1, or 0 */
	uint32_t node;	 /* of the tree; in VIEW_STATES, an `enum state` */
	uint32_t self,
		line;	  /* the places that are charged with the self time, and with the line's */
	uint32_t route;	  /* its index plus 1, or 0 */
	uint32_t request; /* its id, or 0 */
	uint32_t
		detail; /* the text of an exception's message, or the thread that released a lock */
};

struct page_view {
	VEC(struct page_entry) entries;
	struct top top;	   /* for the whole trace, exact however many stacks are merged */
	uint64_t slot;	   /* 0 until entries are merged */
	size_t thinned_to; /* how many entries the last merge left */
	bool is_present, has_merged_stacks;
};

/* Set the first three members, and zero the rest. */
struct page_samples {
	struct page_names *names;
	const struct analysis *analysis;
	/* It returns false for a request whose samples need not be told apart any more. */
	bool (*keeps_request)(const struct page_samples *samples, uint32_t id);

	struct call_tree tree;
	struct page_view views[VIEWS];
	struct page_view earlier[VIEWS]; /* for a diff: the old trace's, without threads or times */
	size_t settled_async; /* how many entries of the async view have the start of their request
			       */
};
