/*
 * tracepoint_map.h - which of a provider's events go to which tracepoint. docs/other-tools.md has
 * the format.
 */
#pragma once

#include "base/error.h"
#include "trace/schema.h"

struct tracepoint_spec {
	char *name;
	id_list ids; /* empty for the provider's default */
	bool stacks;
	bool unbounded; /* its events could outgrow user_events, so `auto` streams them */
};

/* Events that have no tracepoint go over the stream. */
struct tracepoint_map {
	char *provider;
	uint64_t stream_keywords; /* with any of these, the whole provider is streamed */
	VEC(struct tracepoint_spec) tracepoints;
	id_list allowed, denied; /* an empty `allowed` allows all */
};

typedef VEC(struct tracepoint_map) tracepoint_map_list;

/* Both append to `out`. */
struct error *tracepoint_maps_parse(const char *name, const char *text, tracepoint_map_list *out);
struct error *tracepoint_maps_add_builtin(tracepoint_map_list *out);
/* The first for this provider, or NULL. */
const struct tracepoint_map *tracepoint_maps_find(const tracepoint_map_list *tracepoint_maps,
						  const char *provider);
void tracepoint_maps_free(tracepoint_map_list *tracepoint_maps);
bool id_list_has(const id_list *ids, uint32_t id);
