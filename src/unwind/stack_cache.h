/*
 * stack_cache.h - the outer part of a thread's last stack, to be used again.
 *
 * From one sample to the next, most of a deep stack stays as it is. Comparing its return addresses
 * takes far less than looking each of them up, and gives exactly what a walk would.
 */
#pragma once

#include "trace/frame.h"
#include "trace/raw_stack.h"

/* A frame whose caller can be computed from rsp, rbp and at most two words of the stack. */
struct cached_frame {
	uint64_t ip, sp, rbp;
	uint64_t rbp_slot; /* where the caller's rbp was read, or 0 */
	const struct location *frame;
};

typedef VEC(struct cached_frame) cached_frame_list;

/* Starts out zeroed. */
struct stack_cache {
	/* The cached frames, from the thread's root inwards. */
	cached_frame_list steps;
	/* The frames are valid from the time `since` on, while address_space_epoch() is `epoch`. */
	uint64_t epoch, since;
	/* During a walk, the number of cached frames, from the root, that may still match. */
	size_t usable;
};

/*
 * Returns true if the stack, from `here` to its root, matches cached frames. Those are then the
 * first `usable` ones. Each call lowers `usable` past the frames that it rules out.
 */
bool stack_cache_joins(struct stack_cache *stack_cache, const struct raw_stack *stack,
		       const struct cached_frame *here);
/* Tries stack_cache_joins() at each frame on the frame-pointer chain, until one matches. */
bool stack_cache_meets_chain(struct stack_cache *stack_cache, const struct raw_stack *stack);
/* Appends the first `usable` cached frames to `out`, leaf first. */
void stack_cache_put_frames(const struct stack_cache *stack_cache, location_list *out);
/* Keeps the first `kept` cached frames, and appends those of `walked`, which is leaf first. */
void stack_cache_extend(struct stack_cache *stack_cache, size_t kept,
			const cached_frame_list *walked);
void stack_cache_prefetch(const struct stack_cache *stack_cache, const struct raw_stack *stack);
