/* counter_events.h - decode the values that EventCounters and meters publish. */
#pragma once

#include "trace/record.h"

enum counter_kind {
	COUNTER_NONE,
	COUNTER_LEVEL,	  /* a gauge, or a mean over the interval */
	COUNTER_RATE,	  /* an amount for each second */
	COUNTER_UP_DOWN,  /* a level, if its instrument is observable; else only its change */
	COUNTER_MEDIAN,	  /* of a histogram; `p99` is set too */
	COUNTER_OBSERVED, /* It has no value, and says that an instrument is observable. */
	COUNTER_PROBLEM,  /* `name` says why the meters are incomplete. */
};

/* The strings are never NULL. */
struct counter_event {
	enum counter_kind kind;
	char *source, *name, *unit, *tags;
	double value, p99;
	double increment; /* for an EventCounter's rate, the amount in its interval */
};

/* `record` has to be a COUNTER_EVENT of request_events.h. */
void counter_event_decode(const struct record *record, struct counter_event *ret);
void counter_event_deinit(struct counter_event *event);
