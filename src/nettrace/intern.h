/*
 * intern.h - a table of the ids of the stacks or label lists that a file has defined.
 *
 * It keeps only a 128-bit hash of each key, because the keys take megabytes and most never recur.
 * The seeds are random, so a collision is less likely than a memory fault.
 */
#pragma once

#include "base/map.h"

/* Starts out zeroed. */
struct intern_table {
	struct intern_slot *slots;
	size_t size, count;
};

/*
 * Returns a pointer to the key's id, valid until the next call. For a new key the id is 0, and the
 * caller must store a non-zero one.
 */
uint32_t *intern_slot(struct intern_table *table, uint64_t scope, const void *key, size_t key_len);
/* Empties the table, but keeps its memory. */
void intern_reset(struct intern_table *table);
void intern_deinit(struct intern_table *table);
