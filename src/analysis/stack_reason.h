/*
 * stack_reason.h - read from a blocked thread's stack why it waits, and which frame asked for it.
 */
#pragma once

#include "trace/frame.h"

/* All of a thread's time is in one of these. The blocked ones come last. */
enum state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_UNKNOWN, /* The thread's context switches were lost, or never recorded. */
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
	/* The code asked for this wait, so a GC at the same time is a coincidence. */
	bool explicit;
	bool in_futex; /* The thread waits in a futex, or the kernel's frames are not known. */
	bool for_task; /* The thread waits for a Task. */
	/*
	 * Only native frames show a lock: the thread is taking a mutex, whatever managed code asked
	 * for.
	 */
	bool native_lock;
	const struct function *site; /* the native function that called libc to wait, or NULL */
	/*
	 * A hash of the functions from `site` to the first managed frame, or 0 without a site.
	 * Waits with the same path are of the same kind.
	 */
	uint64_t path;
	uint32_t path_depth;	/* how many frames `path` covers */
	bool entry_is_stripped; /* The function that managed code has called has no name. */
	/* The reason that the innermost managed frame alone shows, or STATE_OTHER. */
	enum state primitive;
	/* The reason is the GC only because the runtime's own code sleeps. */
	bool runtime_sleeps;
	uint32_t innermost_managed; /* an index into the stack; 0 if there is none */
	uint32_t caller; /* the index of the first frame that does not implement the wait */
};

/* A cache of what each function says about a wait. A zeroed struct is empty. */
struct frame_roles {
	VEC(uint8_t) roles; /* by function index */
};

struct stack_reason stack_reason_of(struct frame_roles *roles, struct stack stack,
				    const char *thread_name);
void frame_roles_deinit(struct frame_roles *roles);
