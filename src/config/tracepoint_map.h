/*
 * tracepoint_map.h - which of a provider's events go to which tracepoint. docs/other-tools.md has
 * the format.
 */
#pragma once

#include "base/error.h"
#include "trace/schema.h"

struct route_tracepoint {
	char *name;
	id_list ids; /* empty for the provider's default */
	bool stacks;
	bool unbounded; /* its events could outgrow user_events, so `auto` streams them */
};

/* Events that have no tracepoint go over the stream. */
struct route {
	char *provider;
	uint64_t stream_keywords; /* with any of these, the whole provider is streamed */
	VEC(struct route_tracepoint) tracepoints;
	id_list allowed, denied; /* an empty `allowed` allows all */
};

typedef VEC(struct route) route_list;

/* Both append to `out`. */
struct error *routes_parse(const char *name, const char *text, route_list *out);
struct error *routes_add_builtin(route_list *out);
/* The first for this provider, or NULL. */
const struct route *routes_find(const route_list *routes, const char *provider);
void routes_free(route_list *routes);
bool id_list_has(const id_list *ids, uint32_t id);
