/* transport.h - choose how the runtime's events reach us, and describe the sessions for that. */
#pragma once

#include "config/tracepoint_map.h"
#include "diagnostics/session.h"
#include "kernel/user_events.h"
#include "record/perf_sources.h"

/* A user_events tracepoint that we have registered. */
struct registered {
	const struct provider_spec *provider;
	char *name;
	/* The tracepoint map owns these. Empty for the provider's default tracepoint. */
	id_list ids;
};

struct transport {
	const struct record_config *config;
	struct user_events user_events;
	tracepoint_map_list builtin_maps;
	VEC(struct registered) registered;
	/*
	 * Why we fell back to the stream. NULL if user_events is in use, or the stream was asked
	 * for.
	 */
	char *why_streamed;
};

/*
 * Registers tracepoints and adds their sources, if the config's transport and `runtime` allow
 * user_events. `runtime` is NULL if there may be several runtimes, which all share the tracepoints.
 */
struct error *transport_init(struct transport *transport, const struct record_config *config,
			     const struct runtime *runtime, perf_source_list *sources);
void transport_deinit(struct transport *transport);
/* Fails if the config needs a feature that this runtime lacks. */
struct error *transport_check(const struct transport *transport, const struct runtime *runtime);
/* Fails if the runtime is too old for user_events. */
struct error *transport_suits_kernel(const struct runtime *runtime);
bool transport_uses_kernel(const struct transport *transport);

/* Returns the coverage of requests that needs this session, or COVERAGE_NONE. */
static inline enum request_coverage session_role_coverage(enum session_role role)
{
	return role == SESSION_AWAITS	? COVERAGE_AWAITS :
	       role == SESSION_REQUESTS ? COVERAGE_REQUESTS :
					  COVERAGE_NONE;
}

/*
 * Fills in the request for the session with this role. If the request gets no providers, the
 * session is not needed. With `use_kernel` false, everything is streamed.
 */
void transport_request(const struct transport *transport, const struct runtime *runtime,
		       enum session_role role, bool use_kernel, struct session_request *ret);
void session_request_deinit(struct session_request *request);
