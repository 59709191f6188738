#include "symbols/lock_search.h"

#include "base/file.h"

#define OWNER_OFFSET 16
#define LOWEST_ADDRESS 0x10000
#define HIGHEST_ADDRESS (1UL << 48)
#define MAX_RECURSION 10000
#define MAX_WAITERS 100000

/* The lowest bit of the state says that it is held, and the highest ones count the waiters. */
static bool is_contended(uint32_t state, unsigned waiters_shift)
{
	return state & 1 && state >> waiters_shift && state >> waiters_shift < MAX_WAITERS;
}

static bool is_sync_block(struct cursor c)
{
	return is_contended(cursor_peek(c, 0, 4), 6) && cursor_peek(c, 4, 4) - 1 < MAX_RECURSION &&
	       !cursor_peek(c, OWNER_OFFSET + 4, 4);
}

/* It begins with its type and its event, and has its state and its recursion count after the owner.
 */
static bool is_lock_object(struct cursor c)
{
	return cursor_peek(c, 0, 8) >= LOWEST_ADDRESS && cursor_peek(c, 0, 8) % 8 == 0 &&
	       cursor_peek(c, 8, 8) >= LOWEST_ADDRESS &&
	       is_contended(cursor_peek(c, OWNER_OFFSET + 4, 4), 6) &&
	       cursor_peek(c, OWNER_OFFSET + 8, 4) < MAX_RECURSION;
}

struct awaited_lock lock_search(int memory, struct cursor stack, uint64_t sp,
				bool (*is_other_thread)(void *context, uint32_t id), void *context)
{
	uint8_t bytes[32] = { 0 };
	const struct cursor c = cursor_over(bytes, sizeof(bytes));

	for (stack.len = MIN(stack.len, LOCK_SEARCH_BYTES);
	     cursor_left(&stack) >= sizeof(uint64_t);) {
		uint64_t word = cursor_u64(&stack);

		/* A lock may lie close above the stack, at the start of the next mapping. */
		if (word < LOWEST_ADDRESS || word >= HIGHEST_ADDRESS || word % 8 ||
		    word - sp < stack.len || !file_read_at(memory, bytes, sizeof(bytes), word))
			continue;

		uint32_t owner = cursor_peek(c, OWNER_OFFSET, 4);

		if ((is_sync_block(c) || is_lock_object(c)) && is_other_thread(context, owner))
			return (struct awaited_lock){ word, owner };
	}
	return (struct awaited_lock){ 0 };
}
