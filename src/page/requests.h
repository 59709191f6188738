/*
 * requests.h - the requests of the page: a row for each, their calls, and waterfalls for some.
 *
 * Past their limits, rows and waterfalls are kept for the slowest requests of each route, and for
 * every nth of the others.
 */
#pragma once

#include "page/names.h"
#include "report/waterfall.h"

struct page_call {
	uint64_t duration;
	uint32_t text; /* the index of its `struct call_totals` */
	bool failed;
};

struct page_request {
	uint64_t id, start, duration;
	uint64_t time[TIME_KINDS];
	uint32_t route, pid, status;
	bool failed, finished;
	VEC(struct page_call) calls;
	struct waterfall *waterfall; /* or NULL */
};

/* A zeroed struct is empty. */
struct page_requests {
	VEC(struct page_request) rows;
	size_t steps, calls;		       /* in all waterfalls, and of all rows */
	size_t steps_left, calls_left;	       /* the same after the last thinning */
	uint64_t row_stride, waterfall_stride; /* the n of "every nth", or 0 */
	VEC(bool) lacks_waterfall;	       /* by id */
	VEC(uint64_t) slow_from; /* by route: a request that takes this long is kept */
	unsigned slow_shift;	 /* The number of slow requests has been halved this often. */
};

void page_requests_add(struct page_requests *requests, const struct analysis *analysis,
		       const struct request *request, const struct critical_path *path);

/* Writes "routes", "requests", "steps", "calls" and "callTexts". */
void page_requests_write(struct page_requests *requests, struct columns *out,
			 struct page_names *names, const struct analysis *analysis);

void page_requests_deinit(struct page_requests *requests);
