/*
 * columns.h - long lists of numbers for the page, which JSON would make too large and too slow.
 *
 * All columns go into one block of LEB128 numbers, which is deflated and written as base64. In the
 * JSON, a column is {"count": N, "at": OFFSET, ...}, or {"count": N, "all": VALUE} if its values
 * are equal. web/columns.js reads them.
 */
#pragma once

#include "base/buf.h"
#include "base/json.h"

/* Set `json`, and zero the rest. */
struct columns {
	struct json *json;
	struct buf block;
	VEC(int64_t) values; /* of the column that is being made */
};

/* Writes `values` as the member `key`, and empties it. A column that mostly rises is smaller
 * `as_steps`. */
void columns_end(struct columns *columns, const char *key, bool as_steps);

/* Writes a column with one value for each `item` of a VEC. */
#define columns_put(columns, key, as_steps, item, vec, value)           \
	do {                                                            \
		vec_each(item, vec)                                     \
			vec_push(&(columns)->values, (int64_t)(value)); \
		columns_end(columns, key, as_steps);                    \
	} while (0)

/* Writes the block as base64, and frees all. */
void columns_finish(struct columns *columns, FILE *out);
