/* event_filter.h - pick out events by provider, name and fields, for triggers and stopping events.
 */
#pragma once

#include "trace/record.h"

struct condition {
	char *field, *value;
	char relation; /* =, <, >, or ~ for a shell pattern */
};

/* Starts out zeroed. */
struct matcher {
	char *provider;
	char *event; /* NULL for any */
	VEC(struct condition) conditions;
	VEC(uint8_t) verdicts;	   /* by schema index: 1 for no, 2 for yes */
	const char *missing_field; /* set if the event has turned out to lack one */
	bool reported;		   /* for whoever tells the user of that */
	struct buf text;
};

/* Provider[/Event][:field=value,...] */
struct error *matcher_parse(struct matcher *matcher, const char *text);
/* dotnet-trace's form, whose filter is field:value,... `event` and `filter` may be NULL. */
struct error *matcher_from_parts(struct matcher *matcher, const char *provider, const char *event,
				 const char *filter);
bool matcher_matches(struct matcher *matcher, const struct record *record);
void matcher_deinit(struct matcher *matcher);
