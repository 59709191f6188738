/*
 * async_stack.h - the logical stack of a piece of a critical path.
 *
 * From the root it has the route, the user's methods that await each other, the user's frames on
 * the thread, the library's method that the last of them called, and a label for the kind of time.
 */
#pragma once

#include "analysis/critical_path.h"

/* Replaces `out` by the stack, and returns the index of the frame that gets its self time. */
uint32_t async_stack_of(struct frames *frames, const struct request *request,
			const struct critical_path *path, const struct piece *piece,
			const char *call_text, location_list *out);
