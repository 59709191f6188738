/*
 * arena.h - an allocator for many small objects that are freed in roughly the order of allocation.
 *
 * Objects lie side by side in blocks, and a block is freed with its last object. Reading them in
 * order causes far fewer cache misses than with malloc(). An arena is not thread-safe.
 */
#pragma once

#include "base/alloc.h"

/* Starts out zeroed. */
struct arena {
	struct arena_block *current;
	size_t bytes; /* the total size of its blocks */
};

/* Returns uninitialised memory that is aligned to 8 bytes. */
never_null void *arena_alloc(struct arena *arena, size_t size);
void arena_free(struct arena *arena, void *memory);
/* Frees the arena's current block. Free every allocation first. */
void arena_deinit(struct arena *arena);
