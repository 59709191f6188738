/* top.h - rank functions by the weight of the stacks that they are on. */
#pragma once

#include "trace/frame.h"

struct top_row {
	const struct function *function;
	uint64_t exclusive; /* as the owner */
	uint64_t inclusive; /* anywhere, counted once for each stack */
	uint64_t last_stack;
};

/* Starts out zeroed. */
struct top {
	VEC(struct top_row) rows;
	uint64_t total, stacks;
};

/* `self` is the index of the frame that gets the exclusive weight. */
void top_add(struct top *top, struct stack stack, uint32_t self, uint64_t weight);
/* Puts the heaviest first, and drops those of no weight. Add nothing after this. */
void top_sort(struct top *top, bool inclusive);
void top_deinit(struct top *top);
