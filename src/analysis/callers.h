/* callers.h - find the user's method that made each call of a request. */
#pragma once

#include "analysis/await_names.h"

/* A zeroed struct is empty. It can be used for one request after another. */
struct callers {
	/* The results of callers_find(). */
	VEC(const struct function *) of_calls; /* by call; NULL where it is not known */
	VEC(struct await_frame) of_steps;      /* by step, for those that have a site */

	VEC(struct caller_run) runs;
	VEC(struct waiting_call) waiting;
};

struct caller_run {
	const struct function *resumed; /* the last method of the user's that was resumed */
	const struct function *sampled; /* the user's frame of the last stack, and its time */
	uint64_t sampled_at;
	uint32_t first_waiting;
	bool has_suspended; /* A method has been suspended since the last call began. */
};

/* A call for which a later step of its run may name the caller. */
struct waiting_call {
	uint32_t call, next;
};

void callers_find(struct callers *callers, struct await_names *names,
		  const struct request *request);
void callers_deinit(struct callers *callers);
