/*
 * recorder.h - run a recording: set everything up, drain the rings until told to stop, wind down.
 *
 * The calling thread never blocks on the target, on symbols or on the sink.
 */
#pragma once

#include "config/record_config.h"
#include "record/target_spec.h"
#include "symbols/debug_file.h"
#include "trace/record.h"

#define DURATION_PASSED "the duration passed"

struct recorder_params {
	const struct record_config *config;
	struct target_spec *spec;
	const directory_list *symbol_directories;
	uint64_t duration;  /* 0 for no limit */
	bool in_background; /* wake up less often, as nobody is watching */
	struct tables *tables;
	struct sink *sink; /* called on another thread */
	int stop_fds[2];   /* to wake up for, or -1 */

	/* Called on the calling thread. */
	void (*describe)(const char *name, const char *value);
	void (*notice)(const char *text);
	void (*attached)(const struct target *target, const char *transport);
	void (*started)(void *context);
	/* Many times a second. Returns the reason to stop, or NULL. */
	const char *(*check)(void *context, uint64_t elapsed);
	/* Has to end the program at once, as a thread of ours is stuck. */
	void (*abandon)(const struct error *why);
	void *context;
};

/*
 * It forks, so any other thread has to be idle. If it fails before `started`, the sink was not
 * used.
 */
struct error *recorder_run(const struct recorder_params *params);
