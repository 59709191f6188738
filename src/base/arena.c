#include "base/arena.h"

#include <stdint.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(at, len) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(at, len) ((void)0)
#endif

#define BLOCK_WORDS (64 * KIB / sizeof(uint64_t))

struct arena_block {
	size_t used, capacity; /* in words */
	size_t users;	       /* live allocations, plus 1 while this is the current block */
	uint64_t words[];
};

struct allocation {
	uint32_t offset, words; /* its position in the block and its size, in words */
	uint64_t data[];
};

static void release_block(struct arena *arena, struct arena_block *block)
{
	if (!block || --block->users)
		return;
	arena->bytes -= block->capacity * sizeof(uint64_t);
	free(block);
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size_t words = (sizeof(struct allocation) + size + 7) / sizeof(uint64_t);
	struct arena_block *block = arena->current;

	if (!block || words > block->capacity - block->used) {
		size_t capacity = MAX(words, BLOCK_WORDS);
		release_block(arena, block);
		block = arena->current = xmalloc(sizeof(*block) + capacity * sizeof(uint64_t));
		*block = (struct arena_block){ .capacity = capacity, .users = 1 };
		arena->bytes += capacity * sizeof(uint64_t);
		ASAN_POISON_MEMORY_REGION(block->words, capacity * sizeof(uint64_t));
	}
	struct allocation *allocation = (struct allocation *)&block->words[block->used];
	ASAN_UNPOISON_MEMORY_REGION(allocation, sizeof(*allocation) + size);
	*allocation = (struct allocation){ block->used, words };
	block->used += words;
	block->users++;
	return allocation->data;
}

void arena_free(struct arena *arena, void *memory)
{
	struct allocation *allocation = container_of(memory, struct allocation, data);
	struct arena_block *block = container_of((uint64_t *)allocation - allocation->offset,
						 struct arena_block, words);

	ASAN_POISON_MEMORY_REGION(allocation, allocation->words * sizeof(uint64_t));
	release_block(arena, block);
}

void arena_deinit(struct arena *arena)
{
	release_block(arena, arena->current);
	arena->current = NULL;
}
