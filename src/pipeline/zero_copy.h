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
struct loans {
	VEC(struct message *) out;
	VEC(struct message *) spare;
};

/* A MESSAGE_LOAN, which counts in the queue as the copy would. End it with loan_return(). */
struct message *loans_lend(struct loans *loans, const struct kernel_event *event);
/* Whether all have been returned, so that nobody needs the samples any more. */
bool loans_collect(struct loans *loans);
/* Copies those that have not been. */
void loans_recall(struct loans *loans);
/* After the borrower has ended. */
void loans_deinit(struct loans *loans);

/* If so, there is no use in reading it. */
bool loan_is_recalled(const struct message *loan);
/* NULL if all that was read through `loan` holds; else the copy, for the caller to free. */
struct message *loan_return(struct message *loan);
