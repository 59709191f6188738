/*
 * unwind.h - from registers and a copy of the stack to named frames. docs/stacks.md has the method.
 *
 * A stack that does not reach its thread's root ends in [cut], and a place where callers are known
 * to be missing holds [gap]. Nothing is guessed without one of those marks.
 */
#pragma once

#include "symbols/address_space.h"
#include "unwind/deferred_stack.h"

struct unwinder *unwinder_new(struct images *images, struct address_space *space);
void unwinder_free(struct unwinder *unwinder);

/*
 * Appends to `out`, leaf first. Returns false on meeting code whose name may be yet to come; the
 * caller then shelves the stack, and resumes later.
 */
bool unwind_stack(struct unwinder *unwinder, const struct raw_stack *stack, uint64_t time,
		  location_list *out);
/* The result borrows from `stack`, and until the next call from the unwinder. */
struct deferred_stack unwind_defer(struct unwinder *unwinder, const struct raw_stack *stack,
				   uint64_t time);
void unwind_resume(struct unwinder *unwinder, const struct deferred_stack *deferred, uint64_t time,
		   location_list *out);
/* Starts fetching the memory that unwinding `stack` is likely to read. */
void unwind_prefetch(struct unwinder *unwinder, const struct raw_stack *stack);
/* For the return addresses that the runtime's own stack walk found. */
void unwind_name_addresses(struct unwinder *unwinder, struct address_list addresses, uint64_t time,
			   location_list *out);
