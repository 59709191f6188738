#include "analysis/top.h"

void top_add(struct top *top, struct stack stack, uint32_t self, uint64_t weight)
{
	top->total += weight;
	top->stacks++;
	for (uint32_t i = 0; i < stack.depth; i++) {
		struct top_row *row = vec_slot(&top->rows, stack_function(stack, i)->index);
		row->function = stack_function(stack, i);
		row->exclusive += i == self ? weight : 0;
		row->inclusive += row->last_stack == top->stacks ? 0 : weight;
		row->last_stack = top->stacks;
	}
}

static int by_exclusive(const void *a, const void *b)
{
	const struct top_row *x = a, *y = b;
	return COMPARE(y->exclusive, x->exclusive)	   ?:
		       COMPARE(y->inclusive, x->inclusive) ?:
		       COMPARE(x->function->index, y->function->index);
}

static int by_inclusive(const void *a, const void *b)
{
	const struct top_row *x = a, *y = b;
	return COMPARE(y->inclusive, x->inclusive) ?: by_exclusive(a, b);
}

void top_sort(struct top *top, bool inclusive)
{
	size_t kept = 0;

	vec_each(row, &top->rows) {
		if (inclusive ? row->inclusive : row->exclusive)
			top->rows.at[kept++] = *row;
	}
	top->rows.len = kept;
	vec_sort(&top->rows, inclusive ? by_inclusive : by_exclusive);
}

void top_deinit(struct top *top)
{
	vec_free(&top->rows);
}
