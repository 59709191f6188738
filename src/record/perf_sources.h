/* perf_sources.h - the perf events that a plan comes to on this machine. */
#pragma once

#include "config/record_config.h"
#include "kernel/perf.h"

#define COUNTER_PROVIDER "perf"

struct sources_listener {
	/* For each event of each wish. */
	void (*enabled)(void *context, const struct wish *wish, const char *provider,
			const char *event);
	/* For what has to be left out. */
	void (*notice)(void *context, const char *text);
	void *context;
};

/* The first source is always SOURCE_TASKS. */
struct error *sources_from_plan(const struct plan *plan, const struct perf_access *access,
				struct schemas *schemas, source_list *out,
				const struct sources_listener *listener);
/* Copies `name`. The result is valid until the next addition. */
struct source *sources_add(source_list *sources, enum source_kind kind, const char *name,
			   const struct plan *plan, bool stacks);
const struct source *sources_find(const source_list *sources, enum source_kind kind);
void sources_free(source_list *sources);
