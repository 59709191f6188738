/*
 * await_lines.h - give the awaits of a critical path their lines.
 *
 * The line comes from a stack, which a busy process is asked for only now and then. An await
 * without one gets the line that all like it have had: those of the same route and method that
 * awaited the same thing, after as many earlier suspensions. If they differ, it gets none.
 */
#pragma once

#include "analysis/critical_path.h"

/* A zeroed struct is empty. */
struct await_lines {
	struct map known;
	VEC(const struct await_site *) awaited; /* by awaiter */
};

/* Fills in the `location` of the path's awaiters, and of the pieces in which they wait. */
void await_lines_complete(struct await_lines *lines, const struct route *route,
			  struct critical_path *path);
void await_lines_deinit(struct await_lines *lines);
