/*
 * tracepoint_map.h - which of a provider's events go to which user_events tracepoint.
 *
 * docs/other-tools.md describes the file format.
 */
#pragma once

#include "base/error.h"
#include "trace/schema.h"

struct tracepoint_spec {
	char *name;
	id_list ids; /* The event ids; empty for the provider's default tracepoint. */
	bool stacks;
	bool unbounded; /* Its events can be too large for user_events, so `auto` streams them. */
};

/* Events that have no tracepoint go over the stream. */
struct tracepoint_map {
	char *provider;
	uint64_t stream_keywords; /* If any of these is enabled, the whole provider is streamed. */
	VEC(struct tracepoint_spec) tracepoints;
	id_list allowed, denied; /* Filters by event id. An empty `allowed` allows all. */
};

typedef VEC(struct tracepoint_map) tracepoint_map_list;

/* Appends the maps in `text` to `out`. `name` is the file's name, for errors. */
struct error *tracepoint_maps_parse(const char *name, const char *text, tracepoint_map_list *out);
/* Appends the built-in maps, from tracepoints/, to `out`. */
struct error *tracepoint_maps_add_builtin(tracepoint_map_list *out);
/* Returns the first map for this provider, or NULL. */
const struct tracepoint_map *tracepoint_maps_find(const tracepoint_map_list *tracepoint_maps,
						  const char *provider);
void tracepoint_maps_free(tracepoint_map_list *tracepoint_maps);
bool id_list_has(const id_list *ids, uint32_t id);
