/*
 * analysis.h - the sink behind every report: it turns records into weighted stacks, thread times
 * and GC pauses, for the part of the trace that a filter selects.
 */
#pragma once

#include "analysis/gc.h"
#include "analysis/trace_stats.h"

enum view {
	VIEW_CPU,
	VIEW_THREAD_TIME,
	VIEW_BLOCKED,
	VIEW_ALLOC,
	VIEW_EXCEPTIONS,
	VIEW_LOCKS,
	NAMED_VIEWS,
	VIEW_EVENT = NAMED_VIEWS, /* the one that the configuration names */
	VIEW_GC_TRIGGERS,
	VIEW_STATES, /* every span of every thread */
	VIEWS,
};

enum unit { UNIT_TIME, UNIT_BYTES, UNIT_COUNT };

struct view_info {
	const char *name, *title;
	enum unit unit;
	const char *contents; /* as in "The trace has no ..." */
	const char *recorded_by;
};

/* One weighted stack. It is valid only during the call. */
struct sample {
	enum view view;
	const struct thread *thread; /* may be NULL */
	uint64_t start, end;	     /* equal for a moment */
	uint64_t weight;
	struct stack stack; /* its leaf may be a label: a reason, or a type */
	uint32_t owner;	    /* the index of the frame that the weight is charged to */
	enum state state;
	bool for_task;
	uint32_t other_tid;  /* the thread that released a lock, or 0 */
	const char *message; /* of an exception */
};

struct filter {
	uint32_t pid;	    /* 0 for all */
	const char *thread; /* an id or a name; NULL for all */
	uint64_t from, to;  /* from the start of the trace; `to` is 0 for its end */
};

struct compilation {
	char *name;
	uint64_t time, duration; /* the latter 0 if its start was not recorded */
	uint32_t size;
	const char *tier;
};

struct throttled {
	uint64_t time, periods, ns, quota_ns, period_ns;
};

struct analysis_config {
	struct tables *tables;
	struct filter filter;
	unsigned views;		/* a bit for each that `observe` is to get */
	const char *event_name; /* for VIEW_EVENT: Provider/Event, provider:event or Event */
	bool wants_compilations;
	void (*observe)(void *context, const struct sample *sample);
	/* May be NULL. It gets the selected events, and all other facts. `thread` may be NULL. */
	struct error *(*record)(void *context, const struct thread *thread,
				const struct record *record);
	void *context;
};

struct analysis {
	struct sink sink;
	struct analysis_config config;
	struct trace_info info;
	uint64_t from, to; /* the filter's, on the clock; both are final after analysis_finish() */
	uint64_t last_time;
	struct trace_stats stats;
	struct threads threads;
	struct gc gc;
	VEC(struct gc_pause) pauses;
	VEC(struct throttled) throttling;
	VEC(struct compilation) compilations;
	uint64_t starvations; /* times that the thread pool added a thread because all were stuck */
	bool has_allocation_ticks, has_runtime_samples;

	uint64_t filter_tid;
	VEC(uint8_t) event_matches; /* by schema index: 1 for no, 2 for yes */
	const struct location *state_labels[STATES];
	location_list stack;
};

const struct view_info *view_info(enum view view);
void analysis_init(struct analysis *analysis, const struct analysis_config *config);
/* After the last record. */
void analysis_finish(struct analysis *analysis);
bool analysis_is_chosen_event(struct analysis *analysis, const struct schema *schema);
void analysis_deinit(struct analysis *analysis);
bool analysis_selects(const struct analysis *analysis, const struct thread *thread);

static inline uint64_t analysis_duration(const struct analysis *analysis)
{
	return analysis->to - analysis->from;
}
