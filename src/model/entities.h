/*
 * entities.h - what the model knows: processes, threads and cgroups, and the intervals that end.
 *
 * Only the files of model/ change these. model.h has the functions for consumers.
 */
#pragma once

#include <sys/queue.h>

#include "clr/events.h"

/* Beyond this, new processes and threads are not followed, and waits keep no stack. */
#define MODEL_LIMIT (256 * MIB)

enum sched_state {
	SCHED_RUNNING,
	SCHED_RUNNABLE,
	SCHED_BLOCKED,
	SCHED_UNKNOWN, /* The switches that would tell were lost, or never recorded. */
	SCHED_STATES,
};

/* A wait whose start the runtime has reported, and whose end it has not. */
struct open_wait {
	uint64_t since;	    /* 0 if there is none */
	uint32_t owner_tid; /* of a lock when the wait began, or 0 */
	location_list stack;
};

/* A thread id that is used again after its exit is a new thread. */
struct thread {
	uint32_t index; /* dense, from 0, in the order of their first records */
	uint32_t pid, tid;
	struct process *process;
	char name[48];
	bool has_name, ended;
	uint64_t end;

	/* scheduler.c keeps these. */
	enum sched_state state; /* Until `state_known`, it is SCHED_UNKNOWN. */
	bool state_known, has_cpu_samples;
	bool blocked_in_suspension; /* The GC had its process suspended at the last switch-out. */
	uint64_t since;		    /* the start of `state` */
	uint64_t spent[SCHED_STATES];
	uint64_t suspended_before; /* gc_suspended_time() at the last switch-out */
	uint64_t woken_early;	   /* the time of a wake-up that came before its switch-out */
	location_list stack;	   /* from the last switch-out */

	/* waits.c keeps these. */
	struct open_wait lock, handle;

	TAILQ_ENTRY(thread) link; /* in its process's live threads, or the model's ended ones */
};

/* The time from the request to suspend a runtime's threads until it starts to let them go. */
struct gc_pause {
	const struct process *process;
	uint32_t tid; /* of the thread that asked for it */
	uint64_t start, end;
	bool length_unknown; /* Its end was not recorded, so `end` equals `start`. */
	uint64_t suspend_ns; /* until the last thread had stopped; 0 before that */
	uint32_t number, generation, reason;
	bool background;	      /* A background collection has two pauses. */
	uint8_t started[GENERATIONS]; /* the collections that began in this pause */
	uint64_t budget;	      /* the bytes that may be allocated before the next one */
	uint32_t gc_threads;	      /* 0 without thread states */
	uint64_t gc_thread_ns[SCHED_STATES];
};

/* gc.c keeps this. */
struct gc_state {
	struct gc_pause pause;	    /* It is open while `start` is set. */
	bool has_collection;	    /* A collection has begun in the open pause. */
	struct gc_pause background; /* the last background collection, for its second pause */
	uint32_t next_tid;	    /* a thread that asked for a pause during the open one, or 0 */
	VEC(uint32_t) worker_tids;
	uint64_t workers_before[SCHED_STATES];

	/* A suspension is a pause, and the moment after it in which the threads are let go. */
	uint64_t suspended_since; /* 0 while the threads run */
	uint64_t suspended_ns;	  /* in those that have ended */
	uint64_t last_restart;	  /* the end of the last one */
	uint32_t restarter_tid;	  /* the thread that is letting the others go, or 0 */
};

/* A cgroup that has a CPU quota. */
struct cgroup {
	uint32_t index;	  /* dense, from 0 */
	const char *path; /* "" in a trace that does not name it */
	uint64_t quota_ns, period_ns;
	size_t members; /* the processes that list it */
};

/* A pid that is used again after its exit is a new process. An exec only renames one. */
struct process {
	uint32_t index; /* dense, from 0 */
	uint32_t pid;	/* 0 for the records that belong to no process */
	uint32_t reuse; /* how many earlier processes had this pid */
	bool ended;
	uint64_t start, end;				    /* as far as the trace shows them */
	char *name, *command_line;			    /* NULL until a record describes it */
	char *runtime_version, *entry_assembly, *transport; /* NULL without a runtime */
	char *service, *container;			    /* likewise, and "" if unknown */
	VEC(struct cgroup *) cgroups;

	struct map threads; /* from a tid to the latest `struct thread *` */
	TAILQ_HEAD(, thread) live_threads;
	struct gc_state gc;
	/* analysis/wait_reason.c sets this: the function in which threads wait for the GC. */
	const struct function *gc_wait_site;

	TAILQ_ENTRY(process) link; /* in the model's live or ended processes */
};

/* The time that a thread spent in one state. The thread's waits are still as they were in it. */
struct state_slice {
	const struct thread *thread;
	uint64_t start, end;
	enum sched_state state;
	struct stack stack; /* from the switch-out; empty unless it is blocked or runnable */
	bool was_woken;
	uint32_t waker_pid, waker_tid; /* 0 for an interrupt */
};

/* A wait for a lock that the runtime has reported. */
struct lock_wait {
	const struct thread *thread;
	uint64_t start, end;
	bool length_unknown; /* Its end was not recorded, so `end` equals `start`. */
	uint32_t owner_tid;
	struct stack stack;
};

/* What a cgroup's quota has held back since its last report. */
struct throttling_report {
	const struct cgroup *cgroup;
	uint64_t time;
	uint64_t periods; /* in which the quota ran out */
	uint64_t ns;	  /* summed over CPUs */
};

/* The model calls these as intervals end. Any may be NULL. The argument lasts for the call. */
struct model_listener {
	void (*slice)(void *context, const struct state_slice *slice);
	void (*lock_wait)(void *context, const struct lock_wait *wait);
	void (*pause)(void *context, const struct gc_pause *pause);
	void (*throttled)(void *context, const struct throttling_report *report);
	void *context;
};

struct model {
	struct model_listener listener;
	uint64_t start;
	bool has_states, has_wakeups;		    /* Such records have been seen. */
	uint64_t switches_lost_at, wakeups_lost_at; /* the latest loss of each, or 0 */

	struct map by_pid; /* to the latest `struct process *` */
	struct process *last_used;
	struct map cgroups; /* by path */
	TAILQ_HEAD(, process) live_processes, ended_processes;
	TAILQ_HEAD(, thread) ended_threads;
	uint32_t process_count, thread_count, cgroup_count;

	/* With `keeps_history`, nothing is freed, and these two list everything by index. */
	bool keeps_history;
	VEC(struct process *) processes;
	VEC(struct thread *) threads;

	size_t bytes;
	uint64_t untracked; /* the records whose thread or process found no room */
};

/* The time for which the GC has had the process's threads suspended, from the start until `now`. */
static inline uint64_t gc_suspended_time(const struct gc_state *gc, uint64_t now)
{
	return gc->suspended_ns + (gc->suspended_since ? now - gc->suspended_since : 0);
}
