/*
 * request_tracing.h - the providers that --profile requests needs, and the sessions that carry
 * them.
 *
 * Most get sessions of their own, so that they can be stopped when their events come too fast.
 */
#pragma once

#include "clr/request_events.h"
#include "config/provider_spec.h"

#define DEFAULT_MAX_REQUEST_EVENTS 250000

struct request_source {
	struct provider_spec spec;
	enum request_coverage needed_for; /* COVERAGE_NONE for a provider of counters */
	const uint32_t *unwanted_ids;	  /* ended by 0 */
};

typedef VEC(struct request_source) request_source_list;

/* A zeroed struct asks for nothing. */
struct request_tracing {
	char *enabled_by; /* The profile that has asked for requests, or NULL. */
	bool await_sites, counters, keeps_literals;
	VEC(char *) span_sources, meters;
	uint64_t max_events; /* a second, for each process; 0 for no limit */
	bool has_max_events;

	/* record_config_finish() sets the rest. */
	request_source_list sources; /* those that have sessions of their own */
	uint32_t own_providers;	     /* a bit for each provider that nothing else has asked for */
};

/* These apply the options of the same names. `by` is the profile or option that asks. */
struct error *request_tracing_set_events(struct request_tracing *tracing, const char *by,
					 char *list);
struct error *request_tracing_set_spans(struct request_tracing *tracing, char *list);
struct error *request_tracing_set_meters(struct request_tracing *tracing, char *list);
struct error *request_tracing_set_max_events(struct request_tracing *tracing, const char *value);

/* Appends every provider that is needed. The caller frees their specs. */
void request_tracing_list(const struct request_tracing *tracing, request_source_list *out);
/*
 * Moves our lines for DiagnosticSource from `ours` into the filter of `theirs`, if that has one. A
 * process has only one such filter.
 */
void request_tracing_join_filters(struct provider_spec *theirs, struct provider_spec *ours);
void request_tracing_deinit(struct request_tracing *tracing);

static inline enum request_coverage request_tracing_coverage(const struct request_tracing *tracing)
{
	return !tracing->enabled_by ? COVERAGE_NONE :
	       tracing->await_sites ? COVERAGE_AWAITS :
				      COVERAGE_REQUESTS;
}
