/* transport.h - how the runtime's events reach us, and the EventPipe sessions which that takes. */
#pragma once

#include "config/tracepoint_map.h"
#include "diagnostics/session.h"
#include "kernel/user_events.h"
#include "record/perf_sources.h"

/* A tracepoint in use. */
struct registered {
	const struct provider_spec *provider;
	char *name;
	id_list ids; /* borrowed; empty for the provider's default */
};

struct transport {
	const struct record_config *config;
	struct user_events user_events;
	tracepoint_map_list builtin_maps;
	VEC(struct registered) registered;
	char *why_streamed; /* NULL if user_events is in use, or the stream was asked for */
};

/*
 * Registers tracepoints and adds their sources, if the plan's choice and `runtime` allow. That is
 * NULL where runtimes come and go; they all share the tracepoints.
 */
struct error *transport_init(struct transport *transport, const struct record_config *config,
			     const struct runtime *runtime, perf_source_list *sources);
void transport_deinit(struct transport *transport);
/* Fails if the plan cannot be carried out with this runtime. */
struct error *transport_check(const struct transport *transport, const struct runtime *runtime);
struct error *transport_suits_kernel(const struct runtime *runtime);
bool transport_uses_kernel(const struct transport *transport);

/* A request without providers needs no session. With `use_kernel` false, everything is streamed. */
void transport_request(const struct transport *transport, const struct runtime *runtime,
		       enum session_role role, bool use_kernel, struct session_request *ret);
void session_request_deinit(struct session_request *request);
