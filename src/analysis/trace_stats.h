/* trace_stats.h - what a trace holds and what it lacks: events by type, loss, stack quality. */
#pragma once

#include "trace/record.h"

struct event_count {
	const struct schema *schema; /* NULL if none was seen */
	uint64_t count;
};

/*
 * The events that an Enabled record lists: a provider's events by keywords and level, or, if
 * `event` is not empty, only that event. `by` names the profile or option that asked for them.
 */
struct enabled {
	char *by, *provider, *event;
	uint64_t keywords;
	uint8_t level;
};

/* A zeroed struct is empty. */
struct trace_stats {
	uint64_t first_time, last_time;
	VEC(struct event_count) events; /* by schema index */
	uint64_t event_total, lost_total, late;
	struct map lost;     /* from a loss's source to its count, a uint64_t */
	struct map settings; /* from a setting's name to its value, a char * */
	struct map notices;  /* the texts of the notices, as keys with no value */
	uint64_t untracked;  /* how many records the model had no room to track */
	VEC(struct enabled) enabled;
	struct stack_quality quality;
	char *end_reason; /* NULL if the recorder was killed */
};

void trace_stats_add(struct trace_stats *stats, const struct record *record);
void trace_stats_deinit(struct trace_stats *stats);
uint64_t trace_stats_count(const struct trace_stats *stats, enum builtin_event builtin);
/* Returns false for the built-in events that only describe the recording, such as its settings. */
bool schema_is_event(const struct schema *schema);
/* Returns "Provider/Event". The caller frees it. */
char *schema_label(const struct schema *schema);
bool enabled_covers(const struct enabled *enabled, const struct schema *schema);
