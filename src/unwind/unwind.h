/*
 * unwind.h - from registers and a copy of the stack to named frames. docs/stacks.md has the method.
 *
 * A stack that does not reach its thread's root ends in [cut], and a place where callers are known
 * to be missing holds [gap]. Nothing is guessed without one of those marks.
 */
#pragma once

#include "symbols/space.h"
#include "trace/raw_stack.h"

struct unwinder *unwinder_new(struct images *images, struct space *space);
void unwinder_free(struct unwinder *unwinder);

/*
 * Appends to `out`, leaf first. Unless `final` is set, it returns false on meeting code whose name
 * may be yet to come; the caller then keeps the input, and tries again later.
 */
bool unwind_stack(struct unwinder *unwinder, const struct raw_stack *stack, uint64_t time,
		  bool final, frame_list *out);
/* For the return addresses that the runtime's own stack walk found. */
void unwind_name_addresses(struct unwinder *unwinder, struct address_list addresses, uint64_t time,
			   frame_list *out);
