/* thinning.h - the two ways in which samples.h makes a view smaller. */
#pragma once

#include "page/sample_table.h"

/* The page shows at most this many nodes of the call tree. */
#define MAX_PAGE_NODES 200000

/* Merges entries of `view` until at most `most` are left, or none can be merged. */
void thin_view(struct page_samples *samples, enum view view, size_t most, uint64_t elapsed);

/* Moves the entries of the rarest stacks of all views to [rare stacks], and sets each node's
 * `total` unless it is unused. */
void thin_tree(struct page_samples *samples);
