/* record_config.h - what to record: options and profiles, combined by union. */
#pragma once

#include <stdbool.h>

#include "config/provider_spec.h"
#include "config/tracepoint_map.h"

#define DEFAULT_FREQUENCY 1000
#define DEFAULT_STACK_SIZE 32768

/* Names in --perf-events that stand for something else than one perf event. */
#define EVENT_CPU_SAMPLES "cpu-samples"
#define EVENT_THREAD_STATES "thread-states"
#define EVENT_WAIT_SAMPLES "wait-samples"
#define EVENT_FATAL_SIGNALS "fatal-signals"

enum transport_choice { TRANSPORT_AUTO, TRANSPORT_USER_EVENTS, TRANSPORT_STREAM };

/* One thing that was asked for, and who asked: a profile's name, or an option. */
struct wish {
	char *enabled_by;
	char *perf_event; /* NULL for a provider */
	struct provider_spec provider;
};

struct plan {
	VEC(struct wish) wishes;
	VEC(struct provider_spec) providers; /* the wishes for each provider, merged */
	VEC(char *) no_stacks;		     /* shell patterns */
	VEC(char *) profiles;		     /* those applied so far */
	uint32_t frequency, stack_size;
	enum transport_choice transport;
	route_list routes;  /* the user's own */
	uint32_t buffer_mb; /* inside the target, for each stream of events; 0 for the default */
	bool no_rundown;
	bool resumes; /* a runtime that waits at its start, though we did not launch it */
	bool exposed; /* for another tool to record: tracepoints go by their bare names */
};

/*
 * The options from one place, the command line or a profile. Start it zeroed but for two members.
 */
struct plan_scope {
	struct plan *plan;
	const char *profile; /* NULL for the command line */
	uint64_t clr_keywords;
	uint8_t clr_level;
	bool has_clr_level;
};

void plan_init(struct plan *plan);
void plan_deinit(struct plan *plan);
/* `option` is the long name, without dashes. For "profile", see profiles.h. */
struct error *plan_set(struct plan_scope *scope, const char *option, const char *value);
bool plan_has_option(const char *option);
struct error *plan_end_scope(struct plan_scope *scope);

bool plan_has_event(const struct plan *plan, const char *perf_event);
/* False if no event of this provider or subsystem can come. */
bool plan_may_give(const struct plan *plan, const char *provider);
/* `name` is a provider, a tracepoint's subsystem, or a perf event. */
bool plan_wants_stacks(const struct plan *plan, const char *name);
