/* triggers.h - watch the record stream for the moments that are worth a trace. */
#pragma once

#include "analysis/event_filter.h"

enum trigger_kind {
	TRIGGER_GC_PAUSE,
	TRIGGER_LOCK_WAIT,
	TRIGGER_EXCEPTION,
	TRIGGER_CPU,
	TRIGGER_EVENT,
	TRIGGER_EXIT,
	TRIGGER_KINDS,
};

struct trigger {
	enum trigger_kind kind;
	uint64_t duration;
	double percent; /* of one CPU */
	char *pattern;	/* for an exception's type */
	struct event_filter event_filter;
	struct map watched; /* waits by thread, pauses and loads by process */
	uint64_t bucket_start;
};

/* Starts out zeroed. Set `fire` before the first record. */
struct triggers {
	VEC(struct trigger) list;
	/* `why` completes "because". */
	void (*fire)(void *context, uint64_t time, const char *why);
	void *context;
	struct map runtimes; /* the ids of the .NET processes */
};

struct error *triggers_add(struct triggers *triggers, const char *text);
bool triggers_have(const struct triggers *triggers, enum trigger_kind kind);
/* The most time from the start of a stretch to its firing. */
uint64_t triggers_longest(const struct triggers *triggers);
void triggers_see(struct triggers *triggers, const struct record *record);
/* A wait that never ends has to fire too. */
void triggers_advance(struct triggers *triggers, uint64_t time);
/* Whether a wait or a pause that has fired is still going on. */
bool triggers_are_ongoing(const struct triggers *triggers);
void triggers_deinit(struct triggers *triggers);
