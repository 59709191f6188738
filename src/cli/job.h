/*
 * job.h - what report, script, convert and a live --format share: records into one kind of report.
 */
#pragma once

#include "cli/cli.h"
#include "report/report.h"

/* Rows for a table of options. */
#define FILTER_OPTIONS                                                                   \
	{ .help = "Which part of the trace" }, { "pid", 0, "PID", "Only this process" }, \
		{ "thread", 0, "THREAD",                                                 \
		  "Only the thread with this id, or those with this name" },             \
		{ "from", 0, "TIME", "From this long after the start: 1.5s, 200ms" },    \
	{                                                                                \
		"to", 0, "TIME", "Up to this long after the start"                       \
	}
#define SYMBOLS_OPTION                                                              \
	{                                                                           \
		"symbols", 0, "DIR", "Look here for the debug files of native code" \
	}

/* Starts out zeroed. */
struct job_request {
	const struct report_kind *kind;
	struct report_options options;
	struct filter filter;
	directory_list symbol_directories;
};

struct job {
	const struct report_kind *kind;
	struct analysis analysis; /* its sink takes the records */
	struct report report;
};

/* Reads the filter, --view and --symbols. Free `symbol_directories` afterwards. */
struct error *job_parse(const struct arguments *arguments, struct job_request *request);
/*
 * Opens `path`, or standard output for NULL, unless it is one of the `inputs`, which end with NULL.
 */
struct error *job_open_output(struct output *output, const char *path, bool binary,
			      const char *const *inputs);

void job_init(struct job *job, const struct job_request *request, struct tables *tables,
	      struct output *output);
/* After the last record. */
struct error *job_finish(struct job *job);
/* Feeds the job a trace and finishes it, warning of what the trace lacks. */
struct error *job_load(struct job *job, const struct job_request *request, const char *path);
/* Does nothing to a zeroed job. */
void job_deinit(struct job *job);
/* The whole of a conversion. Having nothing to write is an error. */
struct error *job_export(const struct job_request *request, const char *path,
			 struct output *output);
void job_show_progress(uint64_t done, uint64_t total);
