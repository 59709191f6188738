/*
 * zero_copy.h - let the pipeline read CPU samples in the ring, where the kernel wrote them.
 *
 * A sample has tens of kilobytes of stack, of which unwinding reads a few words, so copying it
 * would cost more than unwinding it. The queue therefore carries only a reference. But the rings
 * cannot wait for the pipeline. At any moment the draining thread may copy a sample after all and
 * let the kernel overwrite it, even while the pipeline reads it. The pipeline finds that out when
 * it releases the reference, and starts again from the copy.
 */
#pragma once

#include "pipeline/queue.h"

/* The draining thread's state. Start it zeroed. */
struct zero_copy {
	VEC(struct message *) out;   /* The references that the pipeline may still be reading. */
	VEC(struct message *) spare; /* Released references, kept for reuse. */
};

/*
 * Returns a MESSAGE_IN_RING that refers to `event`, and counts in the queue as a copy would.
 * Whoever consumes it calls zero_copy_release().
 */
struct message *zero_copy_message(struct zero_copy *zero_copy, const struct kernel_event *event);
/* Recycles the released references. Returns true if none is left, so the rings may be reclaimed. */
bool zero_copy_collect(struct zero_copy *zero_copy);
/* Copies the samples whose references are not released yet, so that the rings may be reclaimed. */
void zero_copy_fall_back(struct zero_copy *zero_copy);
/* Call this only after the pipeline has ended. */
void zero_copy_deinit(struct zero_copy *zero_copy);

/* Returns true if the sample has been copied, so that its bytes in the ring may be overwritten. */
bool zero_copy_was_copied(const struct message *reference);
/*
 * Releases the reference. Returns NULL if all that was read through it is valid. Otherwise returns
 * the copy to use instead, which the caller frees.
 */
struct message *zero_copy_release(struct message *reference);
