/*
 * zero_copy.h - let the pipeline read CPU samples in the ring, where the kernel wrote them.
 *
 * A sample has tens of kilobytes of stack, of which a walk reads a few words; copying it would cost
 * more than the walk. But the rings cannot wait for the pipeline. So the lender may at any moment
 * copy a sample after all, and let the kernel overwrite it, even while it is being read. The
 * borrower finds that out when it returns the loan, and starts again from the copy.
 */
#pragma once

#include "pipeline/queue.h"

/* The lender's side, for one thread. Starts out zeroed. */
struct zero_copy {
	VEC(struct message *) out;
	VEC(struct message *) spare;
};

/* A MESSAGE_IN_RING, which counts in the queue as the copy would. End it with zero_copy_release().
 */
struct message *zero_copy_message(struct zero_copy *zero_copy, const struct kernel_event *event);
/* Whether all have been returned, so that nobody needs the samples any more. */
bool zero_copy_collect(struct zero_copy *zero_copy);
/* Copies those that have not been. */
void zero_copy_fall_back(struct zero_copy *zero_copy);
/* After the borrower has ended. */
void zero_copy_deinit(struct zero_copy *zero_copy);

/* If so, there is no use in reading it. */
bool zero_copy_was_copied(const struct message *reference);
/* NULL if all that was read through `reference` holds; else the copy, for the caller to free. */
struct message *zero_copy_release(struct message *reference);
