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
 * Unwinds `stack`, and appends its frames to `out`, leaf first. Returns false if it meets code
 * whose name may still arrive. The caller then calls unwind_defer(), and later unwind_resume().
 */
bool unwind_stack(struct unwinder *unwinder, const struct raw_stack *stack, uint64_t time,
		  location_list *out);
/*
 * Returns what has to be kept to unwind `stack` later. The result borrows from `stack`, and also
 * from the unwinder until the next call.
 */
struct deferred_stack unwind_defer(struct unwinder *unwinder, const struct raw_stack *stack,
				   uint64_t time);
/* Unwinds a deferred stack with the names that are known now, and appends its frames to `out`. */
void unwind_resume(struct unwinder *unwinder, const struct deferred_stack *deferred, uint64_t time,
		   location_list *out);
/* Starts fetching the memory that unwinding `stack` is likely to read. */
void unwind_prefetch(struct unwinder *unwinder, const struct raw_stack *stack);
/* Appends a frame for each return address that the runtime's own stack walk found. */
void unwind_name_addresses(struct unwinder *unwinder, struct address_list addresses, uint64_t time,
			   location_list *out);
