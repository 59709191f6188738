/*
 * wait_reason.h - work out why a thread was blocked.
 *
 * The evidence is the runtime's contention, wait and suspension events, the stack, and who woke the
 * thread. docs/thread-time.md lists the rules in their order.
 */
#pragma once

#include "analysis/stack_reason.h"
#include "model/model.h"

/*
 * What earlier waits have shown about the runtime's stripped functions. A zeroed struct is empty.
 */
struct wait_reasons {
	struct frame_roles roles;
	VEC(uint32_t) gc_waits; /* by function index: how many waits there the GC has ended */
	struct map paths;	/* from a stack's `path` to what its waits have shown */
	/* From a pid to the end of its last wait before the trace had its runtime's events. */
	struct map attached_after;
};

struct explained_slice {
	enum state state;
	struct stack stack; /* the slice's stack, or else that of the thread's open wait */
	struct stack_reason from_stack; /* zeroed unless the thread was blocked */
	/*
	 * True for a lock wait that the runtime has not reported: a native lock, or a wait that
	 * began before the recording. Totals of lock waits add these to the model's.
	 */
	bool is_unreported_lock_wait;
};

/*
 * Returns the slice's state, with the reason if the thread was blocked. Call it from the model's
 * listener for every slice in turn, because it learns from each.
 */
struct explained_slice wait_reasons_explain(struct wait_reasons *reasons,
					    const struct state_slice *slice);
void wait_reasons_deinit(struct wait_reasons *reasons);
