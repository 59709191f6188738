/* job.h - feed records into one kind of report, for report, script, convert and a live --format. */
#pragma once

#include "cli/cli.h"
#include "report/report.h"

/* Rows for a table of options. */
#define FILTER_OPTIONS                                                                   \
	{ .help = "Which part of the trace" },                                           \
		{ .name = "pid", .value = "PID", .help = "Only this process" },          \
		{ .name = "thread",                                                      \
		  .value = "THREAD",                                                     \
		  .help = "Only the thread with this id, or those with this name" },     \
		{ .name = "route",                                                       \
		  .value = "NAME",                                                       \
		  .help = "Only the requests of this route, as in 'GET /orders/{id}'" }, \
		{ .name = "request",                                                     \
		  .value = "ID",                                                         \
		  .help = "Only the request with this number or trace id" },             \
		{ .name = "from",                                                        \
		  .value = "TIME",                                                       \
		  .help = "From this long after the start: 1.5s, 200ms" },               \
	{                                                                                \
		.name = "to", .value = "TIME", .help = "Up to this long after the start" \
	}
#define SYMBOLS_OPTION                                                              \
	{                                                                           \
		.name = "symbols", .value = "DIR",                                  \
		.help = "Look here for PDBs and for the debug files of native code" \
	}
#define NAMING_OPTIONS                                                               \
	{ .help = "Names and lines" }, SYMBOLS_OPTION,                               \
		{ .name = "symbol-server",                                           \
		  .value = "URL",                                                    \
		  .help = "Fetch missing PDBs and debug files from this server" },   \
	{                                                                            \
		.name = "raw-frames",                                                \
		.help = "Show the runtime's nameless frames instead of what they do" \
	}

/* Zero the struct before job_parse(). */
struct job_request {
	const struct report_kind *kind;
	struct report_options options;
	struct filter filter;
	directory_list symbol_directories;
	struct symbol_servers *symbol_servers;
	bool may_be_empty; /* If there is nothing to export, that is only a remark. */
};

struct job {
	const struct report_kind *kind;
	struct analysis analysis; /* its sink takes the records */
	struct report report;
};

/* Reads the filter, --view and NAMING_OPTIONS. Call job_request_deinit() even if it fails. */
struct error *job_parse(const struct arguments *arguments, struct job_request *request);
void job_request_deinit(struct job_request *request);

/* If no view was chosen and `path` is a heap snapshot, this chooses the heap's, and returns true.
 */
bool job_adapt_to_snapshot(const struct arguments *arguments, struct job_request *request,
			   const char *path);
/*
 * Opens `path` for writing, or standard output for NULL. Fails if `path` is the same file as one of
 * `inputs`, a list that ends with NULL.
 */
struct error *job_open_output(struct output *output, const char *path, bool binary,
			      const char *const *inputs);

void job_init(struct job *job, const struct job_request *request, struct tables *tables,
	      struct output *output);
/* Finishes the analysis and the report. Call it after the last record. */
struct error *job_finish(struct job *job);
/* Loads the trace at `path` into the job and finishes the job. Warns of what the trace lacks. */
struct error *job_load(struct job *job, const struct job_request *request, const char *path);
/* Frees a job. It is safe to call on a zeroed one. */
void job_deinit(struct job *job);
/* Converts the trace at `path` and writes it to `output`. Fails if there is nothing to write. */
struct error *job_export(const struct job_request *request, const char *path,
			 struct output *output);
void job_show_progress(uint64_t done, uint64_t total);
