/* collection.h - a recording as the user sees it, for collect and collect-linux. */
#pragma once

#include "cli/destination.h"
#include "cli/recording.h"

/* Rows for a table of options. */
#define STOPPING_OPTIONS                                                             \
	{ .help = "Stopping at an event" },                                          \
		{ .name = "stopping-event-provider-name",                            \
		  .value = "PROVIDER",                                               \
		  .help = "Stop at its first event" },                               \
		{ .name = "stopping-event-event-name",                               \
		  .value = "EVENT",                                                  \
		  .help = "Only at one of this name" },                              \
	{                                                                            \
		.name = "stopping-event-payload-filter", .value = "FIELD:VALUE,...", \
		.help = "Only with these values"                                     \
	}
#define OUTPUT_OPTIONS                                                              \
	{ .name = "duration",                                                       \
	  .value = "TIME",                                                          \
	  .help = "Stop after this long: 30s, 5m, hh:mm:ss" },                      \
	{                                                                           \
		.name = "output", .letter = 'o', .value = "FILE",                   \
		.help = "The trace (default: NAME_DATE_TIME.nettrace; - is stdout)" \
	}

struct collection_request {
	const struct arguments *arguments;
	struct record_config *config;
	bool without_kernel;
	/* The format to write while recording; NULL for NetTrace. */
	const struct report_kind *format;
	const char *converted_to; /* a format to write afterwards as well, or NULL */
};

/* Runs the recording. If a command was run and failed, the error's status is its exit code. */
struct error *collection_run(const struct collection_request *request);
