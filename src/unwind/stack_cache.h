/*
 * stack_cache.h - the outer part of a thread's last stack, to be used again.
 *
 * From one sample to the next, most of a deep stack stays as it is. Comparing its return addresses
 * takes far less than looking each of them up, and gives exactly what a walk would.
 */
#pragma once

#include "trace/frame.h"
#include "trace/raw_stack.h"

/* A frame whose caller follows from rsp, rbp and at most two words of the stack. */
struct cached_frame {
	uint64_t ip, sp, rbp;
	uint64_t rbp_slot; /* where the caller's rbp was read, or 0 */
	const struct location *frame;
};

typedef VEC(struct cached_frame) cached_frame_list;

/* Starts out zeroed. */
struct stack_cache {
	cached_frame_list steps; /* from the thread's root inwards */
	uint64_t epoch, since;	 /* as in `struct site` */
	size_t usable;		 /* during a walk: how many of the steps may still match */
};

/* Whether the rest of the stack, from `here` on, is that of the first `trail->usable` steps. */
bool stack_cache_joins(struct stack_cache *stack_cache, const struct raw_stack *stack,
		       const struct cached_frame *here);
/* The same for the first frame on the stack's frame-pointer chain at which it does. */
bool stack_cache_meets_chain(struct stack_cache *stack_cache, const struct raw_stack *stack);
/* Appends the frames of the usable steps, leaf first. */
void stack_cache_put_frames(const struct stack_cache *stack_cache, location_list *out);
/* Keeps the first `kept` steps, and adds `walked`, which run the other way. */
void stack_cache_extend(struct stack_cache *stack_cache, size_t kept,
			const cached_frame_list *walked);
void stack_cache_prefetch(const struct stack_cache *stack_cache, const struct raw_stack *stack);
