/*
 * heap_summary.h - add up the stacks of the heap view by type, and by the root that keeps them
 * alive.
 *
 * The amounts have a sign, because the summary can be the difference between two snapshots.
 */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/view.h"

struct heap_type_total {
	const struct function *type;
	int64_t count, size;
	int64_t retained; /* the objects of this type, and all that only they keep alive */
};

struct heap_root {
	char *name;
	int64_t retained;
	location_list
		path; /* from the root down, for as long as one holder has most of the bytes */
};

/* A zeroed struct is empty. */
struct heap_summary {
	struct call_tree tree;
	VEC(int64_t) objects; /* by node */

	/* heap_summary_finish() sets these. The lists have the greatest amounts first. */
	int64_t total_bytes, total_objects;
	VEC(struct heap_type_total) types;
	VEC(struct heap_root) roots;
};

void heap_summary_add(struct heap_summary *summary, const struct frames *frames,
		      const struct sample *sample);

/* Makes `summary` the growth since `earlier`, whose frames are in the same table. */
void heap_summary_subtract(struct heap_summary *summary, const struct heap_summary *earlier);

/*
 * Unless `type` is NULL, only the objects of that type count. It is a name with or without the
 * namespace, or else any part of a name. This may be called again after a subtraction.
 */
void heap_summary_finish(struct heap_summary *summary, const char *type);

void heap_summary_deinit(struct heap_summary *summary);
