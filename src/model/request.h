/*
 * request.h - the model's types for requests.
 *
 * A request that awaits has no thread. It is a set of runs, each the time from one thread's taking
 * it up to that thread's leaving it. The steps of a run say what happened in it, and which earlier
 * run each await or call came from. analysis/critical_path.h follows those links.
 */
#pragma once

#include <sys/queue.h>

#include "clr/request_events.h"

/* An index that stands for no run, step or call. */
#define NO_INDEX UINT32_MAX
#define TRACE_ID_LENGTH 32
/* A search for the runs that overlap a time looks at this many. */
#define PARALLEL_RUNS 64

struct route {
	uint32_t index; /* dense, from 0 */
	char *name;	/* as in "GET /orders/{id}" */
};

/* What identifies a request. */
struct request_tag {
	uint64_t id;			    /* from 1, in the order of their starts */
	const struct route *route;	    /* NULL until that is known */
	char trace_id[TRACE_ID_LENGTH + 1]; /* "" if the app made no Activity for it */
};

/* What a request can be suspended in: an async method, a delay, or a task that is queued. */
struct await_site {
	enum { SITE_METHOD, SITE_DELAY, SITE_QUEUED, SITE_OTHER } kind;
	char *name; /* a method's name without its type, or else the task's */
	/* The methods that the name can stand for. */
	uint32_t count;
	const struct function *methods[];
};

/* A query, an outgoing HTTP call, or a part of opening a connection. */
struct call {
	enum call_kind kind;
	char *text;
	uint64_t start, end; /* `end` is 0 if the call had not ended when its request did. */
	uint64_t queued_ns;  /* how long an HTTP call waited for a connection */
	uint32_t status;     /* of an HTTP response, or 0 */
	bool failed;
	uint32_t run; /* the run in which it began */

	/* calls.c uses these to pair a stop with its start. */
	struct activity_path activity;
	uint64_t operation, active_at;
	bool is_from_ef;      /* EF Core has reported it, whether or not the driver has. */
	uint32_t returned_in; /* the last run in which the driver returned to its caller */
};

enum step_kind {
	STEP_SLICE,    /* The thread was in `state` from `since` on. */
	STEP_SAMPLE,   /* a CPU sample */
	STEP_SUSPEND,  /* `site` was suspended for the first time. */
	STEP_RESUME,   /* `site` went on. It was suspended in the run `other`, at `since`. */
	STEP_CALL,     /* The call `other` began. */
	STEP_RETURN,   /* The call `other` returned. */
	STEP_READ_ALL, /* The caller closed the rows of the call `other`, which had returned. */
};

struct step {
	uint64_t time, since;
	uint64_t created; /* for STEP_RESUME: when it was first suspended */
	union {
		const struct await_site *site;
		const struct function *function; /* for a slice or a sample: its user's frame */
	};
	/* That frame with its line; for STEP_RESUME, the await. It may be NULL. */
	const struct location *location;
	uint32_t suspensions;	/* for STEP_RESUME: how often it had been resumed before */
	uint32_t run, previous; /* `previous` is the step before it in that run. */
	uint32_t other;		/* for a slice or a sample: where its frames start in `frames` */
	uint16_t depth;		/* how many frames it has there */
	uint8_t kind, state;
};

struct run {
	uint64_t start, end;
	uint32_t tid, last_step;
};

struct suspended_task {
	struct request *request;
	const struct await_site *site;
	uint32_t run;	/* in which it was last suspended */
	uint64_t since; /* when that was; UINT64_MAX for the end of that run */
	uint64_t created;
	const struct location *location; /* of its present await, or NULL */
	uint32_t suspensions;
	LIST_ENTRY(suspended_task) link;
};

/* Why the time of a request cannot be explained. */
enum request_gap { GAP_NONE, GAP_LOSS, GAP_EARLIER_CHUNK, GAP_TOO_LARGE, REQUEST_GAPS };

struct request {
	struct request_tag tag;
	const struct process *process;
	const struct thread
		*thread; /* its first one, or NULL; valid only in a model with history */
	uint64_t start, end;
	bool finished; /* If false, `end` is when we stopped following it. */
	bool is_span;  /* It is a span of the app's, and no HTTP request. */
	bool failed, has_await_sites;
	bool is_described; /* DiagnosticSource has told of it. */
	uint32_t status;   /* 0 if unknown */
	enum request_gap gap;
	uint64_t span_id;    /* of the app's own span for it, or 0 */
	char *method, *path; /* For a span, these are its source and its operation. */
	char *route_values;  /* NULL until an endpoint has matched */

	/* These are empty unless the model keeps steps, and `gap` is GAP_NONE. */
	VEC(struct run) runs;
	VEC(uint32_t) ended_runs; /* in the order of their ends */
	VEC(struct step) steps;
	location_list frames;
	uint32_t last_run; /* the one in which it stopped, or NO_INDEX */

	VEC(struct call) calls;
	VEC(uint32_t) open_calls;
	LIST_HEAD(, suspended_task) tasks;
	LIST_HEAD(, thread) threads; /* those that work for it now */
	size_t bytes;
	TAILQ_ENTRY(request) link; /* in its process's open requests */
};

#define PENDING_TASKS 4

/* What one thread does for requests. */
struct thread_work {
	struct request *request; /* the one that it works for, or NULL */
	uint32_t run;
	uint32_t call; /* the query whose activity the thread is in, or NO_INDEX */
	LIST_ENTRY(thread) link;
	uint64_t left_id; /* the request that it left last, and the run that ended so */
	uint32_t left_run;
	/* A task is reported to run just before the thread takes up its request. */
	uint32_t pending[PENDING_TASKS];
	uint8_t pending_count;
	/* The line of a first await may be reported just before the task is. */
	uint32_t awaiting_task;
	const struct location *awaiting_at;
};

/* The routes that have been seen. A zeroed struct is empty. */
struct routes {
	struct map by_name;
	VEC(struct route *) list;
	size_t literal_count;
};

/* What the model knows of all processes' requests. A zeroed struct is empty. */
struct requests {
	bool were_recorded, had_await_sites, lost_await_sites;
	uint64_t paused_ns; /* the time between windows of recording, summed over processes */
	bool keeps_steps;   /* A consumer sets this if it needs critical paths. */
	uint64_t started;
	uint64_t without_start; /* how many ended that had begun before they were recorded */
	uint64_t untracked;	/* how many found no room */
	struct routes routes;

	struct request_decoder decoder;
	struct map open;  /* from a process and an activity to the `struct request` */
	uint32_t lengths; /* a bit for each length that the activity of a request has had */
	struct map tasks; /* from a process and a task's id to a `struct suspended_task` */
	struct map sites; /* of `struct await_site` */
	struct buf key;
	size_t bytes, site_bytes;
};
