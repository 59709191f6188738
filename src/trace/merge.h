/*
 * merge.h - put items in time order. Items of equal time keep the order of their arrival.
 *
 * Sources deliver long runs that are already sorted, so the heap holds runs, not items.
 */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

/* Embed this in each item. The merge never owns items. */
struct merge_node {
	uint64_t time;
	struct merge_node *next;
};

struct merge_run {
	struct merge_node *head;
	uint64_t arrival;
};

/* Starts out zeroed. */
struct merge {
	VEC(struct merge_run) heap;
	struct merge_node *newest; /* the node that was pushed last, or NULL once it is popped */
	uint64_t runs;
};

void merge_push(struct merge *merge, struct merge_node *node);
/* Removes and returns the earliest item. Returns NULL if none has a time of at most `limit`. */
struct merge_node *merge_pop(struct merge *merge, uint64_t limit);
void merge_deinit(struct merge *merge);
