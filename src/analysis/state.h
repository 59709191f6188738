/* state.h - the configuration and the totals of an analysis. analysis.h says what it does. */
#pragma once

#include "analysis/await_lines.h"
#include "analysis/cpu_ledger.h"
#include "analysis/endpoint_names.h"
#include "analysis/filter.h"
#include "analysis/heap_graph.h"
#include "analysis/heap_sizes.h"
#include "analysis/request_totals.h"
#include "analysis/route_queue.h"
#include "analysis/runtime_frames.h"
#include "analysis/runtime_sampler.h"
#include "analysis/trace_stats.h"
#include "analysis/view.h"
#include "analysis/wait_graph.h"
#include "analysis/wait_reason.h"
#include "model/totals.h"

struct compilation {
	char *name;
	uint64_t time;
	uint64_t duration; /* 0 if its start was not recorded */
	uint32_t size;
	const char *tier;
};

/* How often one thread, or an interrupt, has woken another. */
struct waker {
	uint32_t pid, tid;	     /* 0 for an interrupt */
	const struct thread *thread; /* NULL if it is not in the trace */
	uint64_t count;
};

/* What the analysis keeps for each thread. */
struct thread_totals {
	uint64_t ns[STATES];	/* the time in each state, within the filter's range */
	struct map wakers;	/* from pid << 32 | tid to a `struct waker` */
	uint32_t lock_releaser; /* the thread that last woke it in its open lock wait, or 0 */
	uint64_t jit_since;	/* the start of the compilation that it is doing, or 0 */
};

struct analysis_config {
	struct tables *tables;
	struct filter filter;
	unsigned views;		/* a bit for each view whose samples `on_sample` gets */
	const char *event_name; /* for VIEW_EVENT: Provider/Event, provider:event or Event */
	bool wants_compilations;
	bool wants_heap_graph; /* It needs `heap`. The view of the heap implies it. */
	bool raw_frames;       /* The runtime's nameless frames are not folded. */
	void (*on_sample)(void *context, const struct sample *sample);
	/*
	 * Called with each selected event, and with all records that describe the recording. It may
	 * be NULL, and so may its arguments `thread` and `request`. The latter may lack its route.
	 */
	struct error *(*record)(void *context, const struct thread *thread,
				const struct record *record, const struct request_tag *request);
	/* Called at the end of each selected request. It may be NULL. */
	void (*on_request)(void *context, const struct request *request,
			   const struct critical_path *path);
	bool wants_paths; /* It needs `requests`, or has `on_request`. The async view implies it. */
	size_t slowest_requests; /* how many to keep; 0 for the default */
	void *context;
};

/* The lists and totals hold only what the filter selects. */
struct analysis {
	struct sink sink;
	struct analysis_config config;
	struct trace_info info;
	uint64_t from, to; /* the filter's range in record times; final after analysis_finish() */
	uint64_t last_time;
	struct trace_stats stats;
	struct cpu_ledger cpu;
	struct model model;
	struct wait_reasons reasons;
	VEC(struct thread_totals) thread_totals; /* by thread index; see analysis_thread() */
	VEC(struct gc_pause) pauses;		 /* the pauses whose length is known */
	struct interval_totals pause_totals;
	VEC(struct interval_totals) pause_totals_by_process; /* by process index */
	uint64_t collections[GENERATIONS];
	VEC(struct throttling_report) throttling;
	/* By cgroup index; zeroed for a cgroup that was not throttled. */
	VEC(struct throttling_report) throttling_totals;
	VEC(struct compilation) compilations;
	struct request_totals requests;
	struct heap_graph heap;
	struct heap_sizes heap_sizes;
	struct wait_graph waits;    /* as the trace ends; the filter does not apply */
	uint64_t selected_requests; /* finished or not */
	uint64_t starvations; /* how often the thread pool added a thread because all were stuck */
	uint64_t idle_left_out;	       /* the time that `without_idle` has kept from the view */
	uint64_t estimated_exceptions; /* how many were counted, and not recorded */
	uint64_t short_waits_ns;       /* the blocked time in short waits that have no stack */
	uint64_t allocated, allocated_by_ticks; /* all estimated bytes, and those from ticks */
	bool has_runtime_samples, has_wait_samples;
	bool has_only_reported_waits; /* Blocked time comes from the runtime's wait events alone. */

	struct await_names await_names;
	struct await_lines await_lines;
	struct endpoint_names endpoint_names;
	struct critical_path path;
	struct route_queue route_queue;
	struct error *failure; /* of `config.record` for a record that had to wait */
	struct runtime_sampler sampler;
	struct runtime_frames runtime_frames;
	/* By process index, whether its runtime has sent a random sample of allocations. */
	VEC(bool) samples_allocations;
	uint64_t filter_tid;
	/* By schema index, whether it is the chosen event: 0 not yet known, 1 no, 2 yes. */
	VEC(uint8_t) event_matches;
	const struct location *state_labels[STATES];
	location_list stack;
};

/* Returns the totals of `thread`. The pointer is valid until the next call. */
static inline struct thread_totals *analysis_thread(struct analysis *analysis,
						    const struct thread *thread)
{
	return vec_slot(&analysis->thread_totals, thread->index);
}

static inline uint64_t analysis_duration(const struct analysis *analysis)
{
	return analysis->to - analysis->from;
}
