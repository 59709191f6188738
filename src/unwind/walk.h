/* walk.h - the state of one stack walk, shared by unwind.c and the walker of each architecture. */
#pragma once

#include "unwind/deferred_stack.h"
#include "unwind/rule_cache.h"
#include "unwind/stack_cache.h"

#define STACK_CACHE_BITS 6

/* The last frames of a thread, which follow a return address in libc's start-up code. */
struct root_tail {
	uint64_t address;
	const struct location *frames[2];
};

struct unwinder {
	struct images *images;
	struct address_space *space;
	struct root_tail roots[2]; /* by length: other threads have 1, the main thread 2 */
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
	bool unsettled; /* once set, the walk's result is thrown away */
	location_list *out;
	const struct deferred_stack *deferred; /* what `stack` is part of, or NULL */
	struct stack_cache *stack_cache;       /* of the thread, or NULL */
	cached_frame_list *walked;	       /* since the last frame that a trail cannot hold */
};

/* As rule_cache_find(). With NULL, it sets `unsettled`. */
struct site *walk_site(struct walk *walk, uint64_t address, bool interrupted);
/* Whether `address` lies just after a call instruction, as every true return address does. */
bool walk_follows_call(struct walk *walk, uint64_t address);
/*
 * libc's start-up code keeps no frame pointer, so the kernel's chain ends just short of the root.
 * But that code has only one caller. These learn it from whole stacks, and add it to spliced ones.
 * `address` is where the frame `from_end` places from the root returns to.
 */
void walk_learn_root(struct walk *walk, uint64_t address, size_t from_end);
bool walk_add_root(struct walk *walk, uint64_t address);
/* False once the stack is as deep as a trace can hold. */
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
