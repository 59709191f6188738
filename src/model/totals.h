/* totals.h - add up intervals of one kind, such as GC pauses or waits for locks. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* It starts out zeroed. */
struct interval_totals {
	uint64_t count, ns, longest; /* of those whose length is known */
	uint64_t unknown;	     /* the others */
};

void interval_totals_add(struct interval_totals *totals, uint64_t ns, bool length_unknown);
void interval_totals_merge(struct interval_totals *into, const struct interval_totals *other);
/* Appends "GC pauses: 3, 50.9 ms in all, the longest 20.1 ms.", where `title` is "GC pauses". */
void interval_totals_put(struct buf *out, const char *title, const struct interval_totals *totals);
