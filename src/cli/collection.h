/* collection.h - a recording as the user sees it, for collect and collect-linux. */
#pragma once

#include "cli/job.h"
#include "cli/recording.h"

/* Rows for a table of options. */
#define OUTPUT_OPTIONS                                                                             \
	{ "duration", 0, "TIME", "Stop after this long: 30s, 5m, hh:mm:ss" },                      \
	{                                                                                          \
		"output", 'o', "FILE", "The trace (default: NAME_DATE_TIME.nettrace; - is stdout)" \
	}

struct collection_request {
	const struct arguments *arguments;
	const struct plan *plan;
	bool without_kernel;
	const struct report_kind *format; /* to write as it runs; NULL for NetTrace */
	const char *converted_to;	  /* a format to write afterwards as well, or NULL */
};

/* A command's exit code becomes the error's status. */
struct error *collection_run(const struct collection_request *request);
