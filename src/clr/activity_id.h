/*
 * activity_id.h - read EventSource's activity ids as paths.
 *
 * The first 12 bytes of an id hold a path of numbers, such as 1/7/2, in a code of nibbles. A child
 * activity's path is that of its parent with one more number, so ancestors are prefixes.
 */
#pragma once

#include "base/cursor.h"

#define ACTIVITY_NIBBLES 24

struct activity_path {
	uint8_t bytes[ACTIVITY_NIBBLES / 2];
};

/* Reads the path from the start of an id. It is empty if too few bytes are left. */
static inline struct activity_path activity_path_read(struct cursor *c)
{
	struct activity_path path = { 0 };
	const void *bytes = cursor_take(c, sizeof(path.bytes));

	if (bytes)
		memcpy(path.bytes, bytes, sizeof(path.bytes));
	return path;
}

static inline bool activity_path_equals(struct activity_path a, struct activity_path b)
{
	return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

/* Returns how many nibbles the path takes. That is 0 for no activity. */
unsigned activity_path_length(struct activity_path path);
/* Returns the path's first `length` nibbles. */
struct activity_path activity_path_prefix(struct activity_path path, unsigned length);
