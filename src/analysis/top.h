/* top.h - rank functions by the weight of the stacks that they are on. */
#pragma once

#include "trace/frame.h"

struct top_row {
	const struct function *function;
	uint64_t exclusive;  /* the weight of the stacks whose self time goes to the function */
	uint64_t inclusive;  /* the weight of the stacks that contain it, each counted once */
	uint64_t last_stack; /* the number of the last stack that was added to `inclusive` */
};

/* A zeroed struct is empty. */
struct top {
	VEC(struct top_row) rows;
	uint64_t total, stacks;
};

/* Adds one stack. `self` is the index of the frame that gets the exclusive weight. */
void top_add(struct top *top, struct stack stack, uint32_t self, uint64_t weight);
/* Sorts the rows, heaviest first, and drops those of no weight. Add no stack after this. */
void top_sort(struct top *top, bool inclusive);
void top_deinit(struct top *top);
