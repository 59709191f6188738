/*
 * threads.h - follow every thread from state to state, so that all of its time is accounted for.
 *
 * Switches and wake-ups give running, runnable and blocked. The reason for being blocked comes from
 * the runtime's contention, wait and suspension events, and from the stack (docs/thread-time.md).
 */
#pragma once

#include "analysis/wait_reason.h"
#include "trace/record.h"

/* A wait that the runtime has announced, and not yet the end of. */
struct announced_wait {
	uint64_t since; /* 0 if there is none */
	location_list stack;
};

struct thread {
	uint32_t index; /* dense, from 0 */
	uint32_t pid, tid;
	char name[48];
	bool ended;

	/* For the consumer. */
	uint64_t shown[STATES];

	struct map wakers; /* pid << 32 | tid, to a count */

	bool state_known;
	enum state state; /* any blocked state is STATE_OTHER until it ends */
	uint64_t since, spent[FIRST_BLOCKED_STATE + 1];
	location_list stack;	   /* from the last switch-out */
	uint64_t suspended_before; /* the process's total, when the thread blocked */
	bool blocked_in_suspension;
	uint64_t woken_early; /* a wake-up that came while it was still switching out */
	struct announced_wait lock, wait;
	uint32_t lock_owner, lock_releaser;
	uint64_t jit_since;
};

struct state_slice {
	struct thread *thread;
	uint64_t start, end;
	enum state state;
	struct stack stack; /* empty while running */
	struct stack_reason from_stack;
	bool announced; /* the runtime reports this wait by itself too */
	bool was_woken;
	uint32_t waker_pid, waker_tid; /* 0 for an interrupt */
};

/* Start it zeroed but for the first two members. */
struct threads {
	void (*on_slice)(void *context, const struct state_slice *slice);
	void *context;
	uint64_t start;
	bool has_states; /* whether switches were recorded */
	VEC(struct thread *) all;
	struct map live;	/* pid << 32 | tid, to `struct thread *` */
	struct map suspensions; /* by pid */
	struct frame_roles roles;
	VEC(uint32_t) gc_waits; /* by frame index: how many waits at this site the GC has ended */
	VEC(uint8_t) entry_reasons; /* by frame index: why threads last waited below it, or 0 */
};

/* Returns the record's thread, or NULL if it has none. */
struct thread *threads_add(struct threads *threads, const struct record *record);
void threads_finish(struct threads *threads, uint64_t time);
void threads_deinit(struct threads *threads);
/* The latest thread with these ids, or NULL. */
const struct thread *threads_find(const struct threads *threads, uint32_t pid, uint32_t tid);
/* Whether it is a server or background GC thread. */
bool thread_is_collector(const struct thread *thread);
/* Its running, runnable and blocked time up to `now`. */
void thread_time_so_far(const struct thread *thread, uint64_t now,
			uint64_t ret[FIRST_BLOCKED_STATE + 1]);
