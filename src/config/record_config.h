/* record_config.h - what to record: options and profiles, combined by union. */
#pragma once

#include <stdbool.h>

#include "config/request_tracing.h"
#include "config/tracepoint_map.h"

#define DEFAULT_FREQUENCY 1000
#define DEFAULT_STACK_SIZE 32768
#define DEFAULT_MAX_OVERHEAD 5

/* These names in --perf-events stand for something other than one perf event. */
#define EVENT_CPU_SAMPLES "cpu-samples"
#define EVENT_THREAD_STATES "thread-states"
#define EVENT_WAIT_SAMPLES "wait-samples"
#define EVENT_FATAL_SIGNALS "fatal-signals"

enum transport_choice { TRANSPORT_AUTO, TRANSPORT_USER_EVENTS, TRANSPORT_STREAM };

/* One provider or perf event that the user asked for. */
struct event_request {
	char *enabled_by; /* The name of the profile or option that asked. */
	char *perf_event; /* NULL if the request is for `provider`. */
	struct provider_spec provider;
	bool is_named_by_user; /* The user typed the provider's name, so it may be wrong. */
};

struct record_config {
	VEC(struct event_request) requests;
	VEC(struct provider_spec) providers; /* The requests for each provider, merged. */
	VEC(char *) no_stacks;		     /* Shell patterns for the events that get no stacks. */
	VEC(char *) profiles;		     /* The profiles that have been applied so far. */
	struct request_tracing request_tracing;
	uint32_t frequency, stack_size;
	uint32_t refused_frequency; /* the one that was wanted, if the kernel allows only a lower
				       one */
	enum transport_choice transport;
	tracepoint_map_list tracepoint_maps; /* The maps from --tracepoints. */
	/* The buffer in the target for each event stream, or 0 for the default. */
	uint32_t buffer_mb;
	bool no_rundown;
	bool blocks; /* as in `struct session_request` */
	bool without_bpf;
	bool ends_with_collection; /* A full collection comes last, so that all dead objects are
				      seen to be. */
	/* The share of a process's time that its events may cost, in percent; 0 for no limit. */
	double max_overhead;
	bool has_max_overhead;
	/* Events may be turned down to keep that limit. Otherwise exceeding it only gets a warning.
	 */
	bool may_thin;
	/* The level of the exception events, if those have a session of their own; else 0. */
	uint8_t exception_level;
	/* Resume a runtime that is suspended at start-up, even if we did not launch it. */
	bool resumes;
	bool exposed; /* Another tool will record, so tracepoint names get no unique prefix. */
};

/*
 * The options from one place: the command line or a profile. Set `config`, `profile` and
 * `is_builtin`, and zero the rest.
 */
struct option_group {
	struct record_config *config;
	const char *profile; /* The profile's name, or NULL for the command line. */
	bool is_builtin;     /* The profile is one of dntrace's own. */
	uint64_t clr_keywords;
	uint8_t clr_level;
	bool has_clr_level;
};

void record_config_init(struct record_config *config);
void record_config_deinit(struct record_config *config);
/* Applies one option, given by its long name without dashes. For "profile", see profiles.h. */
struct error *record_config_set(struct option_group *group, const char *option, const char *value);
bool record_config_has_option(const char *option);
/* Adds the provider that the group's --clrevents and --clreventlevel describe, if any. */
struct error *record_config_end_group(struct option_group *group);

/* Adds the providers that requests need, if those are asked for. Call it after the last option. */
struct error *record_config_finish(struct record_config *config);

/* Sets `may_thin` and `exception_level`, if the other options allow that. Call it last of all. */
void record_config_allow_thinning(struct record_config *config);
bool record_config_has_event(const struct record_config *config, const char *perf_event);
/* Returns true if a request names this provider or subsystem. Other perf events count as "perf". */
bool record_config_may_give(const struct record_config *config, const char *provider);
/* Returns true if --providers, or a profile of the user's, names this provider. */
bool record_config_user_named(const struct record_config *config, const char *provider);
/* Returns false if --no-stacks matches `name`: a provider, a subsystem or a perf event. */
bool record_config_wants_stacks(const struct record_config *config, const char *name);
