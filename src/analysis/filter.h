/* filter.h - the part of a trace that a report is about. */
#pragma once

#include "model/request.h"

struct filter {
	uint32_t pid;	    /* 0 for all */
	const char *thread; /* an id or a name; NULL for all */
	uint64_t from, to;  /* in ns from the start of the trace; `to` is 0 for its end */
	bool without_idle;  /* The view of thread time leaves out the time that threads are idle. */
	const char *route;  /* a route's name, with or without its method; NULL for all */
	uint64_t request_id;  /* 0 for all */
	const char *trace_id; /* NULL for all */
};

static inline bool filter_has_request(const struct filter *filter)
{
	return filter->request_id || filter->trace_id;
}

/* Whether the filter leaves out all that belongs to no request. */
static inline bool filter_needs_request(const struct filter *filter)
{
	return filter->route || filter_has_request(filter);
}

static inline bool filter_is_set(const struct filter *filter)
{
	return filter->pid || filter->thread || filter->from || filter->to ||
	       filter_needs_request(filter);
}

static inline bool filter_selects_route(const struct filter *filter, const struct route *route)
{
	const char *space = strchr(route->name, ' ');

	return !filter->route || strcasecmp(filter->route, route->name) == 0 ||
	       (space && strcasecmp(filter->route, space + 1) == 0);
}

/* `request` may be NULL. Otherwise it has to have its route. */
static inline bool filter_selects_request(const struct filter *filter,
					  const struct request_tag *request)
{
	if (!request)
		return !filter_needs_request(filter);
	return (!filter->request_id || filter->request_id == request->id) &&
	       (!filter->trace_id || strcasecmp(filter->trace_id, request->trace_id) == 0) &&
	       filter_selects_route(filter, request->route);
}
