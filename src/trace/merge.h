/*
 * merge.h - put items in time order. Items of equal time keep the order of their arrival.
 *
 * Sources deliver long runs that are already sorted, so the heap holds runs, not items.
 */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

/* Embed it in the item. The merge never owns items. */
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
	struct merge_node *newest; /* while it is still inside */
	uint64_t runs;
};

void merge_push(struct merge *merge, struct merge_node *node);
/* Removes the earliest item, if its time is at most `limit`. */
struct merge_node *merge_pop(struct merge *merge, uint64_t limit);
void merge_deinit(struct merge *merge);
