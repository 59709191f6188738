/* state.h - shared by pipeline.c, its processes, its two inputs and its last stage. */
#pragma once

#include "base/arena.h"
#include "diagnostics/user_event.h"
#include "kernel/cgroup.h"
#include "nettrace/reader.h"
#include "pipeline/pipeline.h"
#include "trace/merge.h"
#include "unwind/unwind.h"

struct stream {
	struct process *process;
	enum session_role role;
	struct nettrace_reader *reader; /* while it is open */
	bool broken;
	uint64_t active_at;    /* the tick at which data last came */
	uint64_t sorted_until; /* no earlier event will come */
};

struct process {
	struct pipeline *pipeline;
	pid_t pid;
	pid_t proc_pid; /* to look for in /proc; 0 for a foreign process */
	uint64_t serial;
	char *name, *command_line;
	size_t pending; /* its records in the merge */
	bool forgotten;
	struct address_space *space;
	struct unwinder *unwinder;
	struct user_event_decoder user_events;
	struct stream streams[SESSION_ROLES];
	struct cpu_limits cpu_limits;
	struct map threads; /* as of the last record to leave the merge */

	/* A runtime in a container speaks of its own thread ids and its own clock. */
	bool has_inner_ids;
	struct map outer_ids;
	uint64_t ids_read_at;
	int64_t clock_offset;

	/* Without the kernel's reports, these are read from /proc when there is cause. */
	struct map named_threads;
	bool mappings_are_fresh;

	struct map waiters; /* by thread id */

	bool awaits_rundown;
	uint64_t attached_at;
	uint64_t names_end; /* when the reports of new methods stopped being complete, or NEVER */
};

/* A record in the merge. A NULL schema marks the stack of the thread's next switch-out. */
struct pending_record {
	struct merge_node node;
	struct record record;
	struct process *process;
	const char *user_events_provider; /* if set, the payload is still a tracepoint's */
	bool from_runtime;
	/* At most one of these, if the stack is still to be named. */
	struct deferred_stack *deferred;
	struct address_list addresses;
	uint64_t data[];
};

struct pipeline {
	struct pipeline_config config;
	pthread_t thread;
	struct images images;
	struct map processes; /* by serial */
	struct map by_pid;    /* to the latest `struct process *` */
	struct process *last_used;
	VEC(struct process *) runtimes; /* those that have been attached to */
	struct merge merge;
	struct arena arena;    /* of the records in the merge */
	size_t deferred_bytes; /* the part of it that holds raw stacks */
	size_t bytes_after_release;
	uint64_t tick, paused_until, flushed_at, limits_read_at, tidied_at;
	uint64_t waits_sampled_at, last_look_cost, next_wait_samples;
	uint64_t released; /* the time of the last record given to the sink */
	uint64_t end;	   /* NEVER until the recording ends */
	bool begun;
	char *end_reason;
	frame_list frames;
	struct buf payload;
	struct stack_quality quality;
	uint64_t unmapped_events;
	struct error *failure;
	atomic_bool failed;
	atomic_bool in_sink;
	clockid_t cpu_clock; /* of its thread */
};

static inline void pipeline_set_in_sink(struct pipeline *p, bool in_sink)
{
	atomic_store_explicit(&p->in_sink, in_sink, memory_order_relaxed);
}

/* Copies the record, with all that it points to, and the unnamed `addresses` of its stack. */
struct pending_record *pipeline_hold(struct pipeline *p, struct process *process,
				     const struct record *record, struct address_list addresses);
void pipeline_hold_builtin(struct pipeline *p, enum builtin_event builtin, uint64_t time,
			   struct process *process, uint32_t tid, const union field_value *values);
void pipeline_note_loss(struct pipeline *p, uint64_t time, const char *source, uint64_t count);
/* A copy, to be unwound when its record leaves the merge. */
struct deferred_stack *pipeline_defer(struct pipeline *p, struct process *process,
				      const struct raw_stack *stack, uint64_t time);
void pipeline_free_deferred(struct pipeline *p, struct deferred_stack *deferred);

/* processes.c */
void pipeline_add_process(struct pipeline *p, const struct process_message *about);
void process_attach(struct process *process, const struct process_message *about);
/* The latest with this id, or NULL. */
struct process *pipeline_process(struct pipeline *p, uint32_t pid);
/* Takes its name from `name`, and its command line from /proc. */
void process_describe(struct process *process, uint64_t time, const char *name);
void process_learn_thread(struct process *process, pid_t tid);
/* Our id for a thread that the runtime speaks of; 0 if it has ended before we could learn it. */
uint32_t process_outer_tid(struct process *process, uint32_t inner);
/* Frees what no record needs any more. */
void pipeline_tidy(struct pipeline *p);
void process_free(struct process *process);
/* perf_input.c; the first two take over the message. */
void pipeline_on_kernel(struct pipeline *p, struct message *message);
void pipeline_on_in_ring(struct pipeline *p, struct message *reference);
/* Starts fetching the memory that handling any message will need. */
void pipeline_expect(struct pipeline *p, const struct message *message);
/* off_cpu_sampler.c */
/* Threads that never wake up during the recording would otherwise leave no trace. */
void process_note_waiting_threads(struct process *process);
void pipeline_sample_waits(struct pipeline *p);
void process_forget_waiters(struct process *process);
/* eventpipe_input.c */
void pipeline_on_stream(struct process *process, const struct message *message);
/* emit.c */
void pipeline_release(struct pipeline *p, struct pending_record *pending);
void pipeline_emit(struct pipeline *p, struct record *record);
/* Those that had ended by `time`; with NEVER, all. */
void process_forget_threads(struct process *process, uint64_t time);
