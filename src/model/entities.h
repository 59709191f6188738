/*
 * entities.h - the model's types: processes, threads, cgroups and the intervals that it reports.
 *
 * Only the files of model/ change these, except where a member says otherwise. model.h has the
 * functions for consumers.
 */
#pragma once

#include <sys/queue.h>

#include "clr/events.h"
#include "model/live_object.h"
#include "model/request.h"

/* Once the model takes this many bytes, it tracks no new process or thread, and no stack grows. */
#define MODEL_LIMIT (256 * MIB)

enum sched_state {
	SCHED_RUNNING,
	SCHED_RUNNABLE,
	SCHED_BLOCKED,
	SCHED_UNKNOWN, /* The thread's context switches were lost, or never recorded. */
	SCHED_STATES,
};

/* A wait whose start the runtime has reported, and whose end it has not. */
struct open_wait {
	uint64_t since;	    /* when the wait began; 0 if no wait is open */
	uint32_t owner_tid; /* the thread that held the lock when the wait began, or 0 */
	location_list stack;
};

/* A thread id that is used again after its exit is a new thread. */
struct thread {
	uint32_t index; /* dense, from 0, in the order of their first records */
	uint32_t pid, tid;
	struct process *process;
	char name[48];
	bool has_name, ended;
	uint64_t start, end; /* as far as the trace shows them */

	/* scheduler.c sets the members from `state` to `stack`. */
	enum sched_state state; /* SCHED_UNKNOWN until `state_known` is set */
	bool state_known, has_cpu_samples;
	bool blocked_in_suspension;   /* The GC had its process suspended at the last switch-out. */
	uint64_t since;		      /* when the thread entered `state` */
	uint64_t spent[SCHED_STATES]; /* the total ns of its ended slices, by state */
	uint64_t suspended_before;    /* gc_suspended_time() at the last switch-out */
	uint64_t woken_early;	      /* the time of a wake-up that came before its switch-out */
	location_list stack;	      /* the stack of its last switch-out */

	/* waits.c sets these: the thread's open waits for a lock and for a wait handle. */
	struct open_wait lock, handle;
	struct thread_work work;

	TAILQ_ENTRY(thread) link; /* in its process's live threads, or the model's ended ones */
};

/*
 * A GC pause: the time from the request to suspend a runtime's threads until the runtime begins to
 * restart them.
 */
struct gc_pause {
	const struct process *process;
	uint32_t tid; /* the thread that requested the pause */
	uint64_t start, end;
	bool length_unknown; /* Its end was not recorded, so `end` equals `start`. */
	/* The time that it took to stop all threads; 0 until they have stopped. */
	uint64_t suspend_ns;
	uint32_t number, generation, reason;
	bool background;	      /* A background collection has two pauses. */
	uint8_t started[GENERATIONS]; /* how many collections began in this pause, by generation */
	uint64_t budget;     /* the bytes that may be allocated before the next collection */
	uint32_t gc_threads; /* how many threads did the collection; 0 without thread states */
	uint64_t gc_thread_ns[SCHED_STATES]; /* their total time in the pause, by state */
};

/* The state of one process's garbage collector. gc.c sets all members. */
struct gc_state {
	struct gc_pause pause;	    /* the open pause, if its `start` is not 0 */
	bool has_collection;	    /* A collection has begun in the open pause. */
	struct gc_pause background; /* the last background collection, for its second pause */
	uint32_t next_tid;	    /* a thread that asked for a pause during the open one, or 0 */
	VEC(uint32_t) worker_tids;  /* the threads that do the open pause's collection */
	uint64_t workers_before[SCHED_STATES]; /* their time by state when the pause began */

	/* A suspension is a pause plus the time that the runtime takes to restart the threads. */
	uint64_t suspended_since; /* when the open suspension began; 0 while the threads run */
	uint64_t suspended_ns;	  /* the total length of the suspensions that have ended */
	uint64_t last_restart;	  /* when the last suspension ended */
	uint32_t restarter_tid;	  /* the thread that is restarting the others, or 0 */
};

/* What a scan of the process's memory has shown of a thread that waits for a lock. */
struct owned_lock {
	uint32_t tid, owner_tid;
	uint64_t address;
	uint64_t waited_ns; /* at least */
	location_list stack;
};

/* A cgroup that has a CPU quota. */
struct cgroup {
	uint32_t index;	  /* dense, from 0 */
	const char *path; /* "" in a trace that does not name it */
	uint64_t quota_ns, period_ns;
	size_t members; /* how many processes have it in their `cgroups` */
};

/* A pid that is used again after its exit is a new process. An exec only renames the process. */
struct process {
	uint32_t index; /* dense, from 0 */
	uint32_t pid;	/* 0 for the records that belong to no process */
	uint32_t reuse; /* how many earlier processes had this pid */
	bool ended;
	uint64_t start, end;				    /* as far as the trace shows them */
	char *name, *command_line;			    /* NULL until a record describes it */
	char *runtime_version, *entry_assembly, *transport; /* NULL without a runtime */
	char *service, *container, *container_name, *pod,
		*namespace; /* NULL without a runtime; "" if unknown */
	VEC(struct cgroup *) cgroups;

	struct map threads;  /* from a tid to the latest `struct thread *` */
	size_t thread_count; /* how many threads, live or ended, point to this process */
	TAILQ_HEAD(, thread) live_threads;
	struct gc_state gc;
	struct live_heap live_heap;
	/* The waits for locks that the last scan has found, and when that was. */
	VEC(struct owned_lock) owned_locks;
	uint64_t locks_scanned_at;
	enum request_coverage coverage;
	uint64_t uncovered_since;	/* when the last window of recording requests ended, or 0 */
	TAILQ_HEAD(, request) requests; /* the open ones, oldest first */
	/* analysis/wait_reason.c sets this: the function in which threads wait for the GC. */
	const struct function *gc_wait_site;

	TAILQ_ENTRY(process) link; /* in the model's live or ended processes */
};

/*
 * An interval that a thread spent in one state. While the listener runs, the thread's `lock` and
 * `handle` still show the waits that were open in the slice.
 */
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

/* A wait for a wait handle that the runtime has reported, and that was not part of a lock wait. */
struct handle_wait {
	const struct thread *thread;
	uint64_t start, end;
	struct stack stack;
};

/* How much a cgroup was throttled since its last report. */
struct throttling_report {
	const struct cgroup *cgroup;
	uint64_t time;
	uint64_t periods; /* how many periods ran out of quota */
	uint64_t ns;	  /* the throttled time, summed over CPUs */
};

/*
 * The model calls these as intervals end. Any may be NULL. The interval is valid only during the
 * call.
 */
struct model_listener {
	void (*slice)(void *context, const struct state_slice *slice);
	void (*lock_wait)(void *context, const struct lock_wait *wait);
	void (*handle_wait)(void *context, const struct handle_wait *wait);
	void (*pause)(void *context, const struct gc_pause *pause);
	void (*throttled)(void *context, const struct throttling_report *report);
	void (*routed)(void *context, const struct request *request); /* It has got its route. */
	void (*request)(void *context, const struct request *request);
	void *context;
};

struct model {
	struct model_listener listener;
	uint64_t start;
	bool has_states, has_wakeups; /* whether any switch, or wake-up, has been seen */
	uint64_t switches_lost_at, wakeups_lost_at; /* the time of the latest such loss, or 0 */

	struct map by_pid; /* from a pid to the latest `struct process *` */
	struct process *last_used;
	struct map cgroups; /* by path */
	struct requests requests;
	TAILQ_HEAD(, process) live_processes, ended_processes;
	TAILQ_HEAD(, thread) ended_threads;
	uint32_t process_count, thread_count, cgroup_count;

	/*
	 * With `keeps_history`, nothing is freed, and `processes` and `threads` list all by index.
	 */
	bool keeps_history;
	VEC(struct process *) processes;
	VEC(struct thread *) threads;

	size_t bytes;	    /* the estimated memory in use, which MODEL_LIMIT bounds */
	uint64_t untracked; /* how many records had a thread or process that did not fit */
};

/* Returns the total time up to `now` for which the GC has had the process's threads suspended. */
static inline uint64_t gc_suspended_time(const struct gc_state *gc, uint64_t now)
{
	return gc->suspended_ns + (gc->suspended_since ? now - gc->suspended_since : 0);
}
