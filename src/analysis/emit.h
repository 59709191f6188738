/* emit.h - pass a sample on to the views that are wanted, and to its request. */
#pragma once

#include "analysis/state.h"

/* The lists of pauses, compilations and throttling stop at this length. */
#define MAX_LISTED (2 * 1000 * 1000)

static inline bool analysis_wants(const struct analysis *a, enum view view)
{
	return a->config.views & 1U << view;
}

static inline struct request *request_of_thread(const struct thread *thread)
{
	return thread ? thread->work.request : NULL;
}

/* Adds a slice or a CPU sample to the run of the request that its thread works for, if any. */
void analysis_add_step(struct analysis *a, enum step_kind kind, const struct sample *sample);
/*
 * Passes `sample` to the consumer, if it wants `view`. `label`, unless it is NULL, becomes the leaf
 * frame. An empty stack becomes "[no stack]".
 */
void analysis_emit_sample(struct analysis *a, enum view view, struct sample sample,
			  const struct location *label);
/*
 * Sets the stack and the self frame of a wait. It drops the native and kernel frames that carry out
 * the wait, except for I/O and unexplained waits, where only those frames show the cause.
 */
void sample_set_wait_stack(struct sample *sample, struct stack stack,
			   const struct stack_reason *from_stack);
/* Passes a wait to the views of thread time and of blocked time. */
void analysis_emit_wait(struct analysis *a, struct sample sample);
