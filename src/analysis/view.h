/* view.h - the stack views, and the weighted stacks that they consist of. */
#pragma once

#include "analysis/stack_reason.h"
#include "model/entities.h"

enum view {
	VIEW_CPU,
	VIEW_THREAD_TIME,
	VIEW_BLOCKED,
	VIEW_ALLOC,
	VIEW_EXCEPTIONS,
	VIEW_LOCKS,
	VIEW_ASYNC,
	VIEW_HEAP,
	VIEW_LIVE_HEAP,
	NAMED_VIEWS,
	VIEW_EVENT = NAMED_VIEWS, /* the event that the configuration names */
	VIEW_GC_TRIGGERS,
	VIEW_STATES, /* every slice of every thread */
	VIEWS,
};

enum unit { UNIT_TIME, UNIT_BYTES, UNIT_COUNT };

struct view_info {
	const char *name, *title;
	enum unit unit;
	const char *contents;	 /* what the view holds, as in "The trace has no ..." */
	const char *recorded_by; /* the options that record it */
};

/* One weighted stack of one view. It is valid only during the call that it is passed to. */
struct sample {
	enum view view;
	const struct thread *thread;	   /* may be NULL */
	const struct request_tag *request; /* the request that it belongs to, or NULL */
	uint64_t start, end;		   /* equal for an event that has no duration */
	uint64_t weight;
	uint64_t objects;    /* in the view of a heap, how many have this stack */
	bool length_unknown; /* It is a lock wait whose end was not recorded. Its weight is 0. */
	struct stack stack;  /* It is never empty. Its leaf may be a label: a reason, or a type. */
	uint32_t self;	     /* the index of the frame that gets the self time (attribution.h) */
	enum state state; /* In the CPU view, STATE_UNKNOWN says that it may have been waiting. */
	bool in_pause;	  /* It is a CPU sample from a GC pause, and so shows the GC at work. */
	bool for_task;	  /* The thread waits for a Task. */
	bool in_runtime;  /* No frame asks for the wait: the runtime waits, as for its own locks. */
	bool in_library;  /* A library or the runtime asked for the wait, on behalf of `self`. */
	uint32_t other_tid;  /* the thread that released a lock, or 0 */
	const char *message; /* an exception's message, or NULL */
};

const struct view_info *view_info(enum view view);

static inline const struct function *sample_self_function(const struct sample *sample)
{
	return stack_function(sample->stack, sample->self);
}
