/*
 * intern.h - remember the numbers of the stacks or label lists that a file has defined.
 *
 * Only a 128-bit hash of each key is kept, as the keys take megabytes and most never come again.
 * The seeds are random, so two keys are less likely to be confused than memory is to fail.
 */
#pragma once

#include "base/map.h"

/* Starts out zeroed. */
struct intern_table {
	struct intern_slot *slots;
	size_t size, count;
};

/* The key's number, valid until the next call. If that is 0, the caller has to give it another. */
uint32_t *intern_slot(struct intern_table *table, uint64_t scope, const void *key, size_t key_len);
/* Keeps the memory. */
void intern_reset(struct intern_table *table);
void intern_deinit(struct intern_table *table);
