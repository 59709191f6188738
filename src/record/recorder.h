/*
 * recorder.h - run a recording: set everything up, drain the rings until told to stop, and clean
 * up.
 *
 * The calling thread is the draining thread. docs/architecture.md says what it may wait for.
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
	uint64_t duration;   /* 0 for no limit */
	bool in_background;  /* Wake up less often, as nobody is watching. */
	bool takes_snapshot; /* Read the whole stack of every blocked thread at the start. */
	struct tables *tables;
	struct sink *sink; /* The pipeline's thread calls it. */
	/* `check` is called at once when one of these is readable; -1 if unused. */
	int stop_fds[2];

	/* The callbacks run on the thread that called recorder_run(). `describe`, `attached` and
	 * `started` may be NULL. */
	void (*describe)(const char *name, const char *value);
	void (*notice)(const char *text);
	void (*attached)(const struct target *target, const char *transport);
	void (*started)(void *context);
	/* Called many times a second. Returns the reason to stop, or NULL. */
	const char *(*check)(void *context, uint64_t elapsed);
	/* Called if the pipeline's thread is stuck at the end. It must end the program at once. */
	void (*abandon)(const struct error *why);
	void *context;
};

/*
 * Runs a recording to its end. This forks, so any other thread has to be idle. If it fails before
 * calling `started`, the sink has not been used.
 */
struct error *recorder_run(const struct recorder_params *params);
