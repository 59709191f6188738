/*
 * state.h - the data that the pipeline's stages share. Only the pipeline's thread changes it once
 * that has started.
 *
 * Each stage has a header of its own, and calls only the stages below it: pipeline.c, then the two
 * inputs, then processes.c, emit.c and off_cpu_sampler.c, then request_filter.c,
 * throttling.c, cpu_time.c, reorder.c and thread_ids.c.
 */
#pragma once

#include "base/arena.h"
#include "clr/request_events.h"
#include "diagnostics/user_event.h"
#include "nettrace/reader.h"
#include "pipeline/exception_estimates.h"
#include "pipeline/params.h"
#include "symbols/state_machines.h"
#include "trace/merge.h"
#include "unwind/unwind.h"

struct stream {
	struct pipeline_process *process;
	enum session_role role;
	struct nettrace_reader *reader; /* NULL unless the stream is open. */
	bool broken;			/* Parsing failed, so the rest of the stream is ignored. */
	uint64_t active_at;		/* The tick at which data last came. */
	uint64_t sorted_until;		/* The stream will bring no event earlier than this. */
};

/* The kernel's count of a process's CPU time, as cpu_time.c last read it. */
struct cpu_clock {
	clockid_t id;
	uint64_t ns;
	uint64_t read_at; /* 0 if the clock cannot be read */
};

struct pipeline_process {
	struct pipeline *pipeline;
	pid_t pid;
	pid_t proc_pid; /* The pid to read in /proc, or 0 if it is outside our pid namespace. */
	uint64_t serial;
	uint64_t added_at;
	char *name, *command_line;
	size_t pending; /* The number of its records in the reorder buffer. */
	struct address_space *space;
	struct unwinder *unwinder;
	struct user_event_decoder user_events;
	struct stream streams[SESSION_ROLES];
	struct map threads; /* emit.c's state of each thread, as of the last record emitted. */

	/* A runtime in a container uses the thread ids and the clock of its own namespaces. */
	struct map outer_ids; /* From the runtime's thread id to ours; see thread_ids.h. */
	uint64_t ids_read_at; /* The tick at which all the ids were last read. */
	int64_t clock_offset; /* The runtime's clock minus ours. */

	/* Without perf events, eventpipe_input.c reads thread names and mappings from /proc. */
	struct map named_threads; /* The ids of the threads whose names have been read. */

	struct map blocked_threads; /* off_cpu_sampler.c's last stack for each thread id. */

	struct cpu_clock cpu_clock;
	struct exception_estimates exceptions;
	struct map scanned_threads; /* lock_scanner.c's state of each thread id */
	bool has_lock_waiters;
	bool drops_stacks; /* The events of SESSION_THINNED_STREAM count, not those of
			      SESSION_STREAM. */

	/* request_filter.c uses these. */
	struct state_machines state_machines;
	uint32_t unanswered_requests;
	bool noted_takeover;

	uint64_t attached_at;
	/*
	 * From this time on, the runtime's method load events may be incomplete. NEVER while they
	 * are complete.
	 */
	uint64_t names_end;

	bool was_forked;    /* It took its name and mappings from its parent, not from /proc. */
	bool forgotten;	    /* MESSAGE_FORGET has come, so it is freed once `pending` is 0. */
	bool has_inner_ids; /* Its runtime's thread ids differ from ours. */
	bool mappings_are_fresh; /* They have been read from /proc since the last MESSAGE_STREAM. */
	bool awaits_rundown;
	bool noted_full_methods; /* A notice has said that its table of methods is full. */
};

#define RECENT_ADDRESSES_BITS 8

struct pipeline {
	struct pipeline_params params;
	pthread_t thread;
	struct images images;
	struct symbol_query *symbol_query; /* or NULL */
	struct map processes;		   /* by serial */
	struct map by_pid;		   /* From pid to the latest `struct pipeline_process *`. */
	struct pipeline_process *last_used;
	VEC(struct pipeline_process *) runtimes; /* The processes that we have attached to. */
	struct map cgroups;			 /* by directory, for throttling.c */
	struct merge merge;
	struct arena arena;    /* It holds the pending records and their deferred stacks. */
	size_t deferred_bytes; /* The bytes of `arena` that hold raw stacks. */
	struct shared_addresses *recent_addresses[1 << RECENT_ADDRESSES_BITS]; /* by their hash */
	size_t bytes_after_emit;
	size_t streamed_pending; /* how many pending records have come over streams */
	uint64_t flooded_until;
	uint64_t tick, paused_until, flushed_at, limits_read_at, freed_at;
	uint64_t waits_sampled_at, last_scan_cost, last_scan_pause, next_wait_samples;
	uint64_t last_lock_scan_cost, next_lock_scan;
	uint64_t emitted_time; /* The sink has been given the stream up to this time. */
	uint64_t end;	       /* NEVER until the recording ends */
	bool begun;
	char *end_reason;
	location_list frames;
	struct buf payload;
	/* request_filter.c uses these three. */
	struct request_decoder request_decoder;
	VEC(uint8_t) own_schemas;
	struct buf redacted;
	struct stack_quality quality;
	uint64_t unmapped_events;
	struct error *failure;
	_Atomic pid_t tid; /* The id of the pipeline's thread. */
	atomic_bool failed;
	atomic_bool has_ticked; /* The messages about the first processes have been handled. */
	atomic_bool in_sink;
	clockid_t cpu_clock; /* The CPU clock of the pipeline's thread. */
};

static inline void pipeline_set_in_sink(struct pipeline *p, bool in_sink)
{
	atomic_store_explicit(&p->in_sink, in_sink, memory_order_relaxed);
}
