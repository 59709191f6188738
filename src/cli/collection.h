/* collection.h - a recording as the user sees it, for collect and collect-linux. */
#pragma once

#include "cli/destination.h"
#include "cli/recording.h"

/* Rows for a table of options. */
#define STOPPING_OPTIONS                                                                        \
	{ .help = "Stopping at an event" },                                                     \
		{ "stopping-event-provider-name", 0, "PROVIDER", "Stop at its first event" },   \
		{ "stopping-event-event-name", 0, "EVENT", "Only at one of this name" },        \
	{                                                                                       \
		"stopping-event-payload-filter", 0, "FIELD:VALUE,...", "Only with these values" \
	}
#define OUTPUT_OPTIONS                                                                             \
	{ "duration", 0, "TIME", "Stop after this long: 30s, 5m, hh:mm:ss" },                      \
	{                                                                                          \
		"output", 'o', "FILE", "The trace (default: NAME_DATE_TIME.nettrace; - is stdout)" \
	}

struct collection_request {
	const struct arguments *arguments;
	struct record_config *config;
	bool without_kernel;
	const struct report_kind *format; /* to write as it runs; NULL for NetTrace */
	const char *converted_to;	  /* a format to write afterwards as well, or NULL */
};

/* A command's exit code becomes the error's status. */
struct error *collection_run(const struct collection_request *request);
