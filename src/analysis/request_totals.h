/* request_totals.h - add up requests by route, their calls by text, and their awaits by method. */
#pragma once

#include "analysis/critical_path.h"
#include "analysis/histogram.h"
#include "analysis/votes.h"

/* Further texts are added up under one name for each kind of call. */
#define MAX_CALL_TEXTS 2000
#define DEFAULT_SLOWEST 20
#define SLOWEST_CALLS 8
/* A request that makes one call this often, one after another, repeats it. */
#define REPEATS 8

struct request_summary {
	struct request_tag tag;
	uint32_t pid, status;
	uint64_t start, duration;
	uint64_t time[TIME_KINDS];
	bool failed;
};

struct route_totals {
	const struct route *route; /* NULL if it has no request that is selected */
	struct histogram durations;
	uint64_t errors;
	uint64_t time[TIME_KINDS];
};

/* All the calls with one normalised text. */
struct call_totals {
	uint32_t index;
	enum call_kind kind;
	const char *text;
	bool is_mixed; /* It stands for all the texts that found no room. */
	struct histogram durations;
	uint64_t errors, queued_ns;
	uint64_t requests, most_in_request;
	struct votes callers, routes, lines;

	/* The time that each call had on a critical path, and the intervals of the longest. */
	struct histogram on_path;
	struct slow_call {
		uint64_t start, end, ns;
		const struct route *route;
		const struct function *caller;
	} slowest[SLOWEST_CALLS];
};

/* The calls with one text that one route makes. */
struct call_use {
	struct call_totals *call;
	const struct route *route;
	struct votes callers, lines;
	uint64_t on_path, path_ns; /* how many were on critical paths, and their time there */
	/* The requests that repeat it, their calls, and the time from their first to their last. */
	uint64_t repeating_requests, repeats, repeats_ns;

	struct {
		uint64_t id, count, on_path, start, end;
	} latest; /* in the latest request */
};

/* The awaits of one method in one route, other than those for calls. */
struct await_totals {
	const struct route *route;
	const struct function *function; /* NULL if it is not known */
	const struct function *awaited;	 /* the task or library method, or NULL */
	bool is_delay, is_queued;
	bool is_pool; /* It waits for a connection of a database's pool. */
	uint64_t ns, requests, latest_id;
	struct votes lines;
};

/* Set `slowest_limit`, and zero the rest. */
struct request_totals {
	size_t slowest_limit;
	uint64_t count, ns;
	uint64_t time[TIME_KINDS];
	VEC(struct route_totals) routes; /* by route index */
	VEC(struct request_summary)
	slowest; /* After request_totals_finish(), the slowest is first. */
	uint64_t fastest_kept;
	struct map calls, uses, awaits;

	uint64_t with_gap[REQUEST_GAPS];
	uint64_t undescribed; /* how many DiagnosticSource did not tell of */
	uint64_t unfinished;
	struct request_summary oldest_unfinished;

	/* These are for the calls of the latest request. */
	VEC(struct call_use *) call_uses; /* NULL for a call that did not end */
	VEC(uint64_t) call_path_ns;
	struct buf text;
};

/* Returns the line in `function` that has won `lines`, or NULL if the winner is elsewhere. */
static inline const struct location *line_of_votes(const struct votes *lines,
						   const struct function *function)
{
	const struct location *line = votes_winner(lines).item;

	return line && line->function == function ? line : NULL;
}

struct request_summary request_summary_of(const struct request *request,
					  const struct critical_path *path);
void request_totals_add(struct request_totals *totals, const struct request *request,
			const struct critical_path *path);
void request_totals_finish(struct request_totals *totals);
/* Returns the totals of `route`, which are zero if it has no finished request. */
const struct route_totals *request_totals_of(const struct request_totals *totals,
					     const struct route *route);
void request_totals_deinit(struct request_totals *totals);
