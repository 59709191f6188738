#include "analysis/line_totals.h"

#include "analysis/attribution.h"

/* One line can have several locations: inlined or not, or from two copies of an assembly. */
static struct line_row *row_of(struct line_totals *totals, const struct location *location)
{
	struct line_row **known = vec_slot(&totals->by_location, location->index);

	if (location->index && *known)
		return *known;
	totals->key.len = 0;
	buf_u32(&totals->key, location->function->index);
	buf_u32(&totals->key, location->line);
	buf_text(&totals->key, location->document ? location->document->path : "");
	*known = map_intern(&totals->rows, totals->key.at, totals->key.len, sizeof(**known), NULL);
	(*known)->location = (*known)->location ?: location;
	return *known;
}

static void add_inclusive(struct line_totals *totals, struct line_row *row, uint64_t weight)
{
	row->inclusive += row->last_sample == totals->samples ? 0 : weight;
	row->last_sample = totals->samples;
}

void line_totals_add(struct line_totals *totals, const struct sample *sample)
{
	const struct location *charged =
		sample->stack.frames[attribution_line_frame(sample->stack, sample->self)];
	struct line_row *row =
		row_of(totals, charged->document ? charged : &charged->function->anywhere);

	totals->samples++;
	totals->total += sample->weight;
	totals->with_lines += charged->document ? sample->weight : 0;
	row->exclusive += sample->weight;
	add_inclusive(totals, row, sample->weight);
	for (uint32_t i = 0; i < sample->stack.depth; i++) {
		if (sample->stack.frames[i]->document)
			add_inclusive(totals, row_of(totals, sample->stack.frames[i]),
				      sample->weight);
	}
}

static int by_exclusive(const void *a, const void *b)
{
	const struct line_row *x = *(const struct line_row *const *)a,
			      *y = *(const struct line_row *const *)b;

	return COMPARE(y->exclusive, x->exclusive)					   ?:
		       COMPARE(y->inclusive, x->inclusive)				   ?:
		       COMPARE(x->location->function->index, y->location->function->index) ?:
		       COMPARE(x->location->line, y->location->line);
}

static int by_inclusive(const void *a, const void *b)
{
	const struct line_row *x = *(const struct line_row *const *)a,
			      *y = *(const struct line_row *const *)b;

	return COMPARE(y->inclusive, x->inclusive) ?: by_exclusive(a, b);
}

void line_totals_sort(struct line_totals *totals, bool inclusive)
{
	map_each(const struct line_row, row, &totals->rows)
		vec_push(&totals->sorted, row);
	vec_sort(&totals->sorted, inclusive ? by_inclusive : by_exclusive);
}

void line_totals_deinit(struct line_totals *totals)
{
	map_clear(&totals->rows);
	vec_free(&totals->by_location);
	vec_free(&totals->sorted);
	vec_free(&totals->key);
}
