/* stack_reason.h - what a blocked thread's stack says about why it waits, and who asked for that.
 */
#pragma once

#include "trace/frame.h"

/* All of a thread's time is in one of these. The blocked ones come last. */
enum state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_UNKNOWN, /* The switches that would tell were lost, or never recorded. */
	STATE_LOCK,
	STATE_GC,
	STATE_SLEEP,
	STATE_WAIT,
	STATE_IO,
	STATE_IDLE,
	STATE_OTHER,
	STATE_TRACING, /* It waits for a lock that the runtime holds to serve a recording. */
	STATES,
};

#define FIRST_BLOCKED_STATE STATE_LOCK

const char *state_name(enum state state);

struct stack_reason {
	enum state reason;
	bool explicit; /* the code asked for this wait, so a GC at the same time is a coincidence */
	bool in_futex; /* or the kernel's frames are not known */
	bool for_task; /* it waits for a Task */
	bool native_lock; /* it is passing through a mutex, whatever managed code asked for */
	const struct function *site; /* the native function that had libc wait, or NULL */
	const struct function
		*entry; /* the stripped function that managed code has called, or NULL */
	uint32_t innermost_managed; /* an index into the stack; 0 if there is none */
	uint32_t caller;	    /* the first frame that is not part of the means of waiting */
};

/* Remembers what each frame means. It starts out zeroed. */
struct frame_roles {
	VEC(uint8_t) roles; /* by frame index */
};

struct stack_reason stack_reason_of(struct frame_roles *roles, struct stack stack,
				    const char *thread_name);
void frame_roles_deinit(struct frame_roles *roles);
