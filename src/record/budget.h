/*
 * budget.h - decide which of a process's events to turn down, so that they cost it no more than a
 * limit.
 *
 * Exceptions go first: the runtime's counter takes over their total, and short windows sample their
 * types and stacks. The other events lose their stacks. Each goes back once it has been calm.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum exception_step {
	EXCEPTIONS_WHOLE,
	EXCEPTIONS_AWAIT_COUNTER, /* They are still recorded, until the counter has reported. */
	EXCEPTIONS_PAUSED,
	EXCEPTIONS_WINDOW,	 /* Only the throws are recorded, for a moment. */
	EXCEPTIONS_WINDOW_ENDED, /* The window's events have yet to arrive. */
	EXCEPTIONS_ON_TRIAL,	 /* They are recorded whole again, and the counter still runs. */
};

/* Set the first four members, and zero the rest. */
struct budget {
	double limit; /* as a share of the process's CPU time, or of one CPU if that is more; 0 for
			 none */
	bool may_pause_exceptions, may_drop_stacks;
	uint64_t since; /* when the present measuring period began */

	/* The caller adds to these, and budget_update() takes them. */
	uint64_t exception_ns, other_ns, stack_ns, thinned_events, stream_events, counter_events;

	enum exception_step exceptions;
	uint64_t step_since;
	bool drops_stacks;
	uint64_t stacks_calm_since;
	double stack_ns_for_each;
	uint64_t cpu_ns; /* the process's CPU time at `since` */
	double excess;	 /* the last cost over the limit that nothing could be done about, or 0 */
	unsigned periods_over;
};

/* Returns when budget_update() is next due, or UINT64_MAX. */
uint64_t budget_deadline(const struct budget *budget);
/* `cpu_ns` is the process's CPU time so far. `is_sending` says that the session of exceptions is
 * open. */
void budget_update(struct budget *budget, uint64_t now, uint64_t cpu_ns, bool is_sending);

static inline bool budget_wants_exceptions(const struct budget *budget)
{
	return budget->exceptions != EXCEPTIONS_PAUSED &&
	       budget->exceptions != EXCEPTIONS_WINDOW_ENDED;
}
