/* perf_sources.h - turn a record config into the perf sources to open on this machine. */
#pragma once

#include "config/record_config.h"
#include "kernel/perf.h"

#define COUNTER_PROVIDER "perf"

struct perf_sources_listener {
	/* Called for each event that each event request enables. */
	void (*enabled)(void *context, const struct event_request *request, const char *provider,
			const char *event);
	/* Called with a message for the user when something has to be left out. */
	void (*notice)(void *context, const char *text);
	void *context;
};

/* Fills `out` with the sources for the config's perf events. The first is always SOURCE_TASKS. */
struct error *perf_sources_from_config(const struct record_config *config,
				       const struct perf_access *access, struct schemas *schemas,
				       perf_source_list *out,
				       const struct perf_sources_listener *listener);
/* Appends a source with a copy of `name`, and returns it. It is valid until the next addition. */
struct perf_source *perf_sources_add(perf_source_list *sources, enum source_kind kind,
				     const char *name, const struct record_config *config,
				     bool stacks);
const struct perf_source *perf_sources_find(const perf_source_list *sources, enum source_kind kind);
void perf_sources_free(perf_source_list *sources);
