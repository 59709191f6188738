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
	size_t users;	       /* the arena is one, while this is its current block */
	uint64_t words[];
};

struct piece {
	uint32_t offset, words; /* in its block */
	uint64_t data[];
};

static void leave(struct arena *arena, struct arena_block *block)
{
	if (!block || --block->users)
		return;
	arena->bytes -= block->capacity * sizeof(uint64_t);
	free(block);
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size_t words = (sizeof(struct piece) + size + 7) / sizeof(uint64_t);
	struct arena_block *block = arena->current;

	if (!block || words > block->capacity - block->used) {
		size_t capacity = MAX(words, BLOCK_WORDS);
		leave(arena, block);
		block = arena->current = xmalloc(sizeof(*block) + capacity * sizeof(uint64_t));
		*block = (struct arena_block){ .capacity = capacity, .users = 1 };
		arena->bytes += capacity * sizeof(uint64_t);
		ASAN_POISON_MEMORY_REGION(block->words, capacity * sizeof(uint64_t));
	}
	struct piece *piece = (struct piece *)&block->words[block->used];
	ASAN_UNPOISON_MEMORY_REGION(piece, sizeof(*piece) + size);
	*piece = (struct piece){ block->used, words };
	block->used += words;
	block->users++;
	return piece->data;
}

void arena_free(struct arena *arena, void *memory)
{
	struct piece *piece = container_of(memory, struct piece, data);
	struct arena_block *block =
		container_of((uint64_t *)piece - piece->offset, struct arena_block, words);

	ASAN_POISON_MEMORY_REGION(piece, piece->words * sizeof(uint64_t));
	leave(arena, block);
}

void arena_deinit(struct arena *arena)
{
	leave(arena, arena->current);
	arena->current = NULL;
}
