/* function_totals.h - the weights of samples, added up by function, for the findings. */
#pragma once

#include "analysis/view.h"
#include "analysis/votes.h"

struct function_total {
	const struct function *function;
	uint64_t weight, count, longest;
	uint32_t other_tid; /* the `other_tid` of the longest sample */
	const struct process *process;
	uint64_t request_weight; /* the part of `weight` that belongs to requests */
	struct votes routes, lines;
};

/* A zeroed struct is empty. */
struct function_totals {
	struct map entries; /* by function index */
	uint64_t weight, count, request_weight;
};

void function_totals_add(struct function_totals *totals, const struct function *function,
			 const struct sample *sample);
/* Returns the line with most of the entry's weight, or NULL if none has a fair share of it. */
const struct location *function_total_line(const struct function_total *entry);
/* Returns the next entry after `previous` by falling weight, or the heaviest for NULL. */
const struct function_total *function_totals_next(const struct function_totals *totals,
						  const struct function_total *previous);
