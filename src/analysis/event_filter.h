/* event_filter.h - pick out events by provider, name and fields, for triggers and stopping events.
 */
#pragma once

#include "trace/record.h"

struct condition {
	char *field, *value;
	char relation; /* =, <, >, or ~ for a shell pattern */
};

/* Starts out zeroed. */
struct event_filter {
	char *provider;
	char *event; /* NULL for any */
	VEC(struct condition) conditions;
	VEC(uint8_t) verdicts;	   /* by schema index: 1 for no, 2 for yes */
	const char *missing_field; /* set if the event has turned out to lack one */
	bool reported;		   /* for whoever tells the user of that */
	struct buf text;
};

/* Provider[/Event][:field=value,...] */
struct error *event_filter_parse(struct event_filter *event_filter, const char *text);
/* dotnet-trace's form, whose filter is field:value,... `event` and `filter` may be NULL. */
struct error *event_filter_from_parts(struct event_filter *event_filter, const char *provider,
				      const char *event, const char *filter);
bool event_filter_matches(struct event_filter *event_filter, const struct record *record);
void event_filter_deinit(struct event_filter *event_filter);
