/* routes.h - which of a provider's events go to which tracepoint, from the files in tracepoints/.
 */
#pragma once

#include "runtime/session.h"

struct route_tracepoint {
	char *name;
	id_list ids;
	bool stacks;
	bool unbounded; /* its events could outgrow user_events, so `auto` streams them */
};

/* Events that no tracepoint lists go over the stream. */
struct route {
	char *provider;
	uint64_t stream_keywords; /* with any of these, the whole provider is streamed */
	VEC(struct route_tracepoint) tracepoints;
};

/* Leaves `ret->provider` NULL if no file describes the provider. */
struct error *route_find(const char *provider, struct route *ret);
struct error *route_parse(const char *name, const char *text, struct route *ret);
void route_deinit(struct route *route);
