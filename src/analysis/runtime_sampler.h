/*
 * runtime_sampler.h - what a sample from the runtime's own sampler stands for.
 *
 * That sampler stops all managed threads, takes the stack of each whether it runs or waits, and
 * then sleeps for its interval. A round therefore takes longer than the interval, and much longer
 * on a busy machine.
 */
#pragma once

#include "analysis/stack_reason.h"
#include "model/entities.h"

struct sampler_round {
	uint64_t number, start, length;
};

/* A zeroed struct is empty. */
struct runtime_sampler {
	VEC(struct sampler_round) rounds; /* by process index: the present round */
	VEC(uint64_t) last_rounds;	  /* by thread index: the last round that sampled it */
};

/*
 * Returns the time that a sample of `thread` stands for: the length of the sampler's last round, or
 * `interval` if that is not known. Call it for every sample, in order. `thread` may be NULL.
 */
uint64_t runtime_sampler_weigh(struct runtime_sampler *sampler, const struct thread *thread,
			       uint64_t time, uint64_t interval);
/* Forgets when the present rounds began, so that no sample stands for the time of lost ones. */
void runtime_sampler_note_loss(struct runtime_sampler *sampler);
/*
 * Returns what the sampled thread was doing. That is STATE_UNKNOWN for a thread in native code that
 * is not known to block, because it may run or wait there.
 */
enum state runtime_sampler_state(const struct record *sample,
				 const struct stack_reason *from_stack);
void runtime_sampler_deinit(struct runtime_sampler *sampler);
