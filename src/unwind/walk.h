/* walk.h - the state of one stack walk, shared by unwind.c and the walker of each architecture. */
#pragma once

#include "unwind/deferred_stack.h"
#include "unwind/rule_cache.h"
#include "unwind/stack_cache.h"

#define STACK_CACHE_BITS 6

/* The outermost frames of a thread, which follow the return address `address` in libc. */
struct root_tail {
	uint64_t address;
	const struct location *frames[2];
};

struct unwinder {
	struct images *images;
	struct address_space *space;
	/* roots[0] is the one frame that other threads end in, roots[1] the main thread's two. */
	struct root_tail roots[2];
	struct stack_cache stack_caches[1 << STACK_CACHE_BITS];
	cached_frame_list walked;
	location_list outer;
	struct rule_cache rules;
};

struct walk {
	struct unwinder *unwinder;
	struct address_space *space;
	const struct frames *frames;
	const struct raw_stack *stack;
	uint64_t time;
	bool final;
	bool unresolved; /* set by walk_site(); the walk's result is then discarded */
	location_list *out;
	/* The deferred stack that `stack` belongs to, or NULL. */
	const struct deferred_stack *deferred;
	struct stack_cache *stack_cache; /* the thread's, or NULL */
	/* The frames walked since the last one that the stack cache cannot hold, leaf first. */
	cached_frame_list *walked;
};

/* Calls rule_cache_find() for this walk, and sets `unresolved` if that returns NULL. */
struct site *walk_site(struct walk *walk, uint64_t address, bool interrupted);
/* Returns true if `address` follows a call instruction, as every real return address does. */
bool walk_follows_call(struct walk *walk, uint64_t address);
/*
 * libc's start-up code keeps no frame pointer, so the kernel's chain ends just short of the root.
 * But that code always has the same callers. walk_learn_root() remembers them from a whole stack;
 * `address` is the return address in the frame that is `from_end` frames from the root.
 * walk_add_root() appends them if it knows `address`, and returns whether it did.
 */
void walk_learn_root(struct walk *walk, uint64_t address, size_t from_end);
bool walk_add_root(struct walk *walk, uint64_t address);
/* Appends a frame, or returns false if the stack is already as deep as a trace allows. */
bool walk_add(struct walk *walk, const struct location *frame);

static inline bool walk_read(const struct walk *walk, uint64_t address, uint64_t *ret)
{
	struct cursor c = cursor_at(walk->stack->copy, address - walk->stack->sp);

	*ret = cursor_u64(&c);
	return !c.failed;
}

/* These return whether they reached the thread's root. */
bool walk_x86_64(struct walk *walk);
bool walk_arm64(struct walk *walk);
