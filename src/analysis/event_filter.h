/* event_filter.h - match events by provider, name and fields, for triggers and stopping events. */
#pragma once

#include "trace/record.h"

struct condition {
	char *field, *value;
	char relation; /* =, <, >, or ~ for a shell pattern */
};

/* Zero the struct before event_filter_parse() or event_filter_from_parts(). */
struct event_filter {
	char *provider;
	char *event; /* NULL for any */
	VEC(struct condition) conditions;
	/* By schema index, whether provider and name match: 0 not yet known, 1 no, 2 yes. */
	VEC(uint8_t) schema_matches;
	/* event_filter_matches() sets this to a field that the event lacks. */
	const char *missing_field;
	bool reported; /* The caller sets this once it has warned of `missing_field`. */
	struct buf text;
};

/* Parses "Provider[/Event][:field=value,...]". */
struct error *event_filter_parse(struct event_filter *event_filter, const char *text);
/*
 * Builds a filter from dotnet-trace's three options, where `filter` is "field:value,...". `event`
 * and `filter` may be NULL.
 */
struct error *event_filter_from_parts(struct event_filter *event_filter, const char *provider,
				      const char *event, const char *filter);
bool event_filter_matches(struct event_filter *event_filter, const struct record *record);
void event_filter_deinit(struct event_filter *event_filter);
