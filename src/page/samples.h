/*
 * samples.h - the samples of each view, reduced to a number that the page can hold.
 *
 * A view keeps every sample until it has too many. Then like samples are added up in slots of time,
 * which no merged entry crosses, so the sums over whole slots stay exact. If that is not enough,
 * rare stacks are merged. Weight is only ever moved.
 */
#pragma once

#include "page/sample_table.h"

void page_samples_add(struct page_samples *samples, const struct sample *sample);

/* Call it after the async view's samples of each request, which is selected by its start. */
void page_samples_end_request(struct page_samples *samples, uint64_t start);

/* Copies the sums of another trace, whose frames are in the same table, into `earlier`. */
void page_samples_compare(struct page_samples *samples, const struct page_samples *earlier);

/* Writes "nodes", "views" and "states". */
void page_samples_write(struct page_samples *samples, struct columns *out,
			const struct report_options *options);

void page_samples_deinit(struct page_samples *samples);
