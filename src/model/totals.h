/* totals.h - add up intervals of one kind, such as GC pauses or waits for locks. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* A zeroed struct is empty. */
struct interval_totals {
	uint64_t count, ns, longest; /* the figures of the intervals whose length is known */
	uint64_t unknown;	     /* how many intervals have an unknown length */
};

void interval_totals_add(struct interval_totals *totals, uint64_t ns, bool length_unknown);
void interval_totals_merge(struct interval_totals *into, const struct interval_totals *other);
/* Appends "GC pauses: 3, 50.9 ms in all, the longest 20.1 ms.", where `title` is "GC pauses". */
void interval_totals_put(struct buf *out, const char *title, const struct interval_totals *totals);
