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
struct event_request {
	char *enabled_by;
	char *perf_event; /* NULL for a provider */
	struct provider_spec provider;
};

struct record_config {
	VEC(struct event_request) requests;
	VEC(struct provider_spec) providers; /* the wishes for each provider, merged */
	VEC(char *) no_stacks;		     /* shell patterns */
	VEC(char *) profiles;		     /* those applied so far */
	uint32_t frequency, stack_size;
	enum transport_choice transport;
	tracepoint_map_list tracepoint_maps; /* the user's own */
	uint32_t buffer_mb; /* inside the target, for each stream of events; 0 for the default */
	bool no_rundown;
	bool resumes; /* a runtime that waits at its start, though we did not launch it */
	bool exposed; /* for another tool to record: tracepoints go by their bare names */
};

/*
 * The options from one place, the command line or a profile. Start it zeroed but for two members.
 */
struct option_group {
	struct record_config *config;
	const char *profile; /* NULL for the command line */
	uint64_t clr_keywords;
	uint8_t clr_level;
	bool has_clr_level;
};

void record_config_init(struct record_config *config);
void record_config_deinit(struct record_config *config);
/* `option` is the long name, without dashes. For "profile", see profiles.h. */
struct error *record_config_set(struct option_group *group, const char *option, const char *value);
bool record_config_has_option(const char *option);
struct error *record_config_end_group(struct option_group *group);

bool record_config_has_event(const struct record_config *config, const char *perf_event);
/* False if no event of this provider or subsystem can come. */
bool record_config_may_give(const struct record_config *config, const char *provider);
/* `name` is a provider, a tracepoint's subsystem, or a perf event. */
bool record_config_wants_stacks(const struct record_config *config, const char *name);
