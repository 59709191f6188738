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
	TRIGGER_REQUEST,
	TRIGGER_KINDS,
};

struct trigger {
	enum trigger_kind kind;
	uint64_t duration;
	double percent;	      /* the threshold of TRIGGER_CPU, as a share of one CPU */
	VEC(char *) patterns; /* shell patterns, of which an exception's type has to match one */
	struct event_filter event_filter;
	/* The indices of the threads, processes or requests whose open interval has fired. */
	struct map fired;
	struct map loads;      /* for TRIGGER_CPU: from a pid to a `struct load` */
	uint64_t bucket_start; /* for TRIGGER_CPU: when the present measuring period began */
};

/* A zeroed struct has no triggers. Set `fire` and `context` before the first record. */
struct triggers {
	VEC(struct trigger) list;
	/*
	 * Called when a trigger fires. `time` is when the cause began, and `why` is a clause that
	 * can follow "because".
	 */
	void (*fire)(void *context, uint64_t time, const char *why);
	void *context;
	struct wait_reasons reasons;
	struct interval_totals pauses, lock_waits, requests;
};

/* Parses `text`, such as "gc-pause=100ms", and adds the trigger. */
struct error *triggers_add(struct triggers *triggers, const char *text);
/* Whether the trigger `text` needs --profile requests. */
bool triggers_need_requests(const char *text);
bool triggers_have(const struct triggers *triggers, enum trigger_kind kind);
/* Returns the longest time from the start of an interval until it crosses its threshold. */
uint64_t triggers_longest(const struct triggers *triggers);
/* Returns the listener to set on the model that the next two functions are given. */
struct model_listener triggers_listener(struct triggers *triggers);
/* Checks one record, before the model gets it. */
void triggers_check_record(struct triggers *triggers, const struct model *model,
			   const struct record *record);
/* Checks the intervals that are still open at `time`, because a deadlock's wait never ends. */
void triggers_advance(struct triggers *triggers, const struct model *model, uint64_t time);
/* Whether a wait, a pause or a request that has fired is still going on. */
bool triggers_are_ongoing(const struct triggers *triggers);
/* Returns sentences that sum up the watched pauses and waits, or "". The caller frees the text. */
char *triggers_totals(const struct triggers *triggers);
void triggers_deinit(struct triggers *triggers);
