/* line_totals.h - the weights of samples, added up by source line. */
#pragma once

#include "analysis/view.h"

struct line_row {
	/* It has no line if the row is for the samples of a function that no line accounts for. */
	const struct location *location;
	uint64_t exclusive, inclusive;
	uint64_t last_sample; /* the number of the last sample that was added to `inclusive` */
};

/* A zeroed struct is empty. */
struct line_totals {
	struct map rows;
	VEC(struct line_row *) by_location; /* by location index */
	VEC(const struct line_row *) sorted;
	uint64_t total, with_lines, samples;
	struct buf key;
};

void line_totals_add(struct line_totals *totals, const struct sample *sample);
/* Fills in `sorted`, heaviest first. */
void line_totals_sort(struct line_totals *totals, bool inclusive);
void line_totals_deinit(struct line_totals *totals);
