/*
 * arena.h - memory for many small things that are freed in about the order of their making.
 *
 * They lie side by side in blocks, and a block goes with the last thing in it. Reading them back in
 * order then hardly waits for memory, as it does with what malloc() scatters. For one thread.
 */
#pragma once

#include "base/alloc.h"

/* Starts out zeroed. */
struct arena {
	struct arena_block *current;
	size_t bytes; /* of all its blocks */
};

/* Aligned to 8. */
never_null void *arena_alloc(struct arena *arena, size_t size);
void arena_free(struct arena *arena, void *memory);
/* All that it gave out has to be freed first. */
void arena_deinit(struct arena *arena);
