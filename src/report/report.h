/* report.h - the views of `dntrace report`. Each is a file here, with a text and a JSON form. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "analysis/display_name.h"
#include "base/json.h"
#include "base/output.h"
#include "base/text.h"

struct report_options {
	enum view view;
	const char *event_name; /* the event to show, for VIEW_EVENT */

	size_t rows; /* 0 for the report's own default */
	bool inclusive, verbose, raw_frames;
	bool without_lines; /* An export leaves out the files and lines of frames. */
	bool compact; /* A tree has short names and no async plumbing, and fits the terminal. */
	const char *method; /* the root of a tree, or what to annotate; or NULL */
	bool callers;
	uint64_t slower_than; /* A request that takes this long is exported as spans. */
	const char *type;     /* the only type that the heap report is about, or NULL */
	uint64_t depth;
	double least_percent;
	/* For annotate. The report frees the members of `ret`. */
	void (*read_source)(const void *context, const struct document *document,
			    struct source *ret);
	const void *source_context;
	bool live; /* The records come from a recording, which may end at any moment. */
};

struct report {
	const struct report_options *options;
	struct analysis *analysis;
	void *state;
	struct output *output;
	FILE *out; /* the stream of `output` */
	struct json json;
	const struct request_tag *request; /* that of the record which is being passed, or NULL */
	char *remark;  /* something that the user should know of the result, or NULL */
	char *missing; /* why there is nothing to show, or NULL */
};

struct report_kind {
	const char *name;
	size_t state_size;
	unsigned views; /* a bit for each view that it takes; 0 for the view in the options */
	bool wants_compilations, wants_paths, wants_heap_graph; /* as in `struct analysis_config` */
	bool wants_raw_frames;
	bool ignores_requests; /* It cannot be narrowed to a route or a request. */
	void (*on_request)(struct report *report, const struct request *request,
			   const struct critical_path *path);
	void (*on_sample)(struct report *report, const struct sample *sample);
	/* Called after the last record. It may set `missing`. */
	struct error *(*finish)(struct report *report);
	void (*print)(struct report *report);
	void (*print_json)(struct report *report);
	/* Prints the difference between two finished reports of this kind. It may be NULL. */
	void (*print_diff)(const struct report *before, struct report *after, bool as_json);
	void (*deinit)(struct report *report);
	/*
	 * For a report that writes as the records come. See `record` in `struct analysis_config`.
	 */
	struct error *(*record)(struct report *report, const struct thread *thread,
				const struct record *record);
	struct error *(*flush)(struct report *report);
};

extern const struct report_kind summary_report, top_report, tree_report, threads_report, gc_report,
	locks_report, exceptions_report, alloc_report, jit_report, page_report, requests_report,
	calls_report, counters_report, lines_report, annotate_report, startup_report, heap_report,
	thread_stacks_report, slow_calls_report;

/* Prints one line like fprintf(), but makes control characters from the target printable. */
void print_line(FILE *out, const char *format, ...) printf_like(2);
/* Prints each line of `text` in that way. It changes `text`. */
void print_lines(FILE *out, char *text);
struct label format_weight(enum unit unit, uint64_t weight);
/* Returns the heading of a column of weights. */
const char *unit_heading(enum unit unit);
/* Writes a weight. A time is written in milliseconds. */
void json_weight(struct json *json, const char *key, enum unit unit, uint64_t weight);
/* Writes the keys "view" and "unit". */
void json_view(struct json *json, const struct report_options *options);
/* Writes the keys "file" and "line", which are null if `location` is NULL or has no line. */
void json_place(struct json *json, const struct location *location);
void json_function(struct json *json, const char *key, const struct function *function);
/*
 * Returns a function's label for a table. If the label is longer than `width`, its parameters
 * become "(...)". The caller frees it.
 */
char *short_label(const struct function *function, size_t width);

/*
 * Returns a message that the trace has no `contents`, and that `recorded_by` records them. `event`
 * is the id of the runtime event that they need, or 0. The caller frees the message.
 */
char *explain_absence(const struct analysis *analysis, const char *contents,
		      const char *recorded_by, uint32_t event);
struct error *no_such_method(const char *method);
char *explain_empty_view(const struct analysis *analysis, enum view view);
/* Returns what a view leaves out or may get wrong in this trace, or NULL. The caller frees it. */
char *explain_view_limits(const struct analysis *analysis, enum view view);
