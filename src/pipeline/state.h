/*
 * state.h - the data that the pipeline's stages share. Only the pipeline's thread touches it.
 *
 * Each stage has a header of its own, and calls only the stages below it: pipeline.c, then the two
 * inputs, then processes.c, emit.c and off_cpu_sampler.c, then throttling.c, reorder.c and
 * thread_ids.c.
 */
#pragma once

#include "base/arena.h"
#include "diagnostics/user_event.h"
#include "nettrace/reader.h"
#include "pipeline/params.h"
#include "trace/merge.h"
#include "unwind/unwind.h"

struct stream {
	struct pipeline_process *process;
	enum session_role role;
	struct nettrace_reader *reader; /* while it is open */
	bool broken;
	uint64_t active_at;    /* the tick at which data last came */
	uint64_t sorted_until; /* no earlier event will come */
};

struct pipeline_process {
	struct pipeline *pipeline;
	pid_t pid;
	pid_t proc_pid; /* to look for in /proc; 0 for a foreign process */
	uint64_t serial;
	uint64_t added_at;
	bool was_forked; /* It took its name and mappings from its parent, not from /proc. */
	char *name, *command_line;
	size_t pending; /* its records in the merge */
	bool forgotten;
	struct address_space *space;
	struct unwinder *unwinder;
	struct user_event_decoder user_events;
	struct stream streams[SESSION_ROLES];
	struct map threads; /* as of the last record to leave the merge */

	/* A runtime in a container speaks of its own thread ids and its own clock. */
	bool has_inner_ids;
	struct map outer_ids;
	uint64_t ids_read_at;
	int64_t clock_offset;

	/* Without the kernel's reports, these are read from /proc when there is cause. */
	struct map named_threads;
	bool mappings_are_fresh;

	struct map blocked_threads; /* by thread id */

	bool awaits_rundown;
	uint64_t attached_at;
	uint64_t names_end; /* when the reports of new methods stopped being complete, or NEVER */
};

struct pipeline {
	struct pipeline_params params;
	pthread_t thread;
	struct images images;
	struct map processes; /* by serial */
	struct map by_pid;    /* to the latest `struct pipeline_process *` */
	struct pipeline_process *last_used;
	VEC(struct pipeline_process *) runtimes; /* those that have been attached to */
	struct map cgroups;			 /* by directory, for throttling.c */
	struct merge merge;
	struct arena arena;    /* of the records in the merge */
	size_t deferred_bytes; /* the part of it that holds raw stacks */
	size_t bytes_after_release;
	uint64_t tick, paused_until, flushed_at, limits_read_at, freed_at;
	uint64_t waits_sampled_at, last_scan_cost, next_wait_samples;
	uint64_t released; /* the time of the last record given to the sink */
	uint64_t end;	   /* NEVER until the recording ends */
	bool begun;
	char *end_reason;
	location_list frames;
	struct buf payload;
	struct stack_quality quality;
	uint64_t unmapped_events;
	struct error *failure;
	_Atomic pid_t tid; /* of its thread */
	atomic_bool failed;
	atomic_bool in_sink;
	clockid_t cpu_clock; /* of its thread */
};

static inline void pipeline_set_in_sink(struct pipeline *p, bool in_sink)
{
	atomic_store_explicit(&p->in_sink, in_sink, memory_order_relaxed);
}
