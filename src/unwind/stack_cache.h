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
struct footprint {
	uint64_t ip, sp, rbp;
	uint64_t rbp_slot; /* where the caller's rbp was read, or 0 */
	const struct frame *frame;
};

typedef VEC(struct footprint) footprint_list;

/* Starts out zeroed. */
struct trail {
	footprint_list steps;  /* from the thread's root inwards */
	uint64_t epoch, since; /* as in `struct site` */
	size_t usable;	       /* during a walk: how many of the steps may still match */
};

/* Whether the rest of the stack, from `here` on, is that of the first `trail->usable` steps. */
bool trail_joins(struct trail *trail, const struct raw_stack *stack, const struct footprint *here);
/* The same for the first frame on the stack's frame-pointer chain at which it does. */
bool trail_meets_chain(struct trail *trail, const struct raw_stack *stack);
/* Appends the frames of the usable steps, leaf first. */
void trail_put_frames(const struct trail *trail, frame_list *out);
/* Keeps the first `kept` steps, and adds `walked`, which run the other way. */
void trail_extend(struct trail *trail, size_t kept, const footprint_list *walked);
void trail_prefetch(const struct trail *trail, const struct raw_stack *stack);
