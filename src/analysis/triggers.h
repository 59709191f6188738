/* triggers.h - watch the record stream for the moments that are worth a trace. */
#pragma once

#include "analysis/event_filter.h"
#include "analysis/wait_reason.h"
#include "model/totals.h"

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
	struct map
		fired; /* the indices of the threads or processes whose open interval has fired */
	struct map loads; /* by pid, for TRIGGER_CPU */
	uint64_t bucket_start;
};

/* It starts out zeroed. Set `fire` before the first record. */
struct triggers {
	VEC(struct trigger) list;
	/* `why` is a clause that can follow "because". */
	void (*fire)(void *context, uint64_t time, const char *why);
	void *context;
	struct wait_reasons reasons;
	struct interval_totals pauses, lock_waits;
};

struct error *triggers_add(struct triggers *triggers, const char *text);
bool triggers_have(const struct triggers *triggers, enum trigger_kind kind);
/* The longest time that can pass between the start of an interval and its firing. */
uint64_t triggers_longest(const struct triggers *triggers);
/* The listener for the model that the next two functions are given. */
struct model_listener triggers_listener(struct triggers *triggers);
/* Checks one record, before the model gets it. */
void triggers_see(struct triggers *triggers, const struct model *model,
		  const struct record *record);
/* Checks the intervals that are still open at `time`, as a deadlock has no end to wait for. */
void triggers_advance(struct triggers *triggers, const struct model *model, uint64_t time);
/* Whether a wait or a pause that has fired is still going on. */
bool triggers_are_ongoing(const struct triggers *triggers);
/* Sentences on all the pauses and waits that were watched, or "". The caller frees them. */
char *triggers_totals(const struct triggers *triggers);
void triggers_deinit(struct triggers *triggers);
