/* report.h - the views of `dntrace report`. Each is a file here, with a text and a JSON form. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "base/json.h"
#include "base/output.h"
#include "base/text.h"

struct report_options {
	enum view view;
	const char *event_name; /* with VIEW_EVENT */

	size_t rows; /* 0 for the report's own default */
	bool inclusive, verbose;
	const char *method; /* the root of a tree, or NULL */
	bool callers;
	uint64_t depth;
	double least_percent;
	bool live; /* records come from a recording, which may end at any moment */
};

struct report {
	const struct report_options *options;
	struct analysis *analysis;
	void *state;
	struct output *output;
	FILE *out; /* its stream */
	struct json json;
	char *remark;  /* something that the user should know of the result, or NULL */
	char *missing; /* why there is nothing to show, or NULL */
};

struct report_kind {
	const char *name;
	size_t state_size;
	unsigned views; /* a bit for each that it observes; 0 for the one in the options */
	bool wants_compilations;
	void (*observe)(struct report *report, const struct sample *sample);
	/* After the last record. May set `missing`. */
	struct error *(*finish)(struct report *report);
	void (*print)(struct report *report);
	void (*print_json)(struct report *report);
	void (*deinit)(struct report *report);
	/* For those that write as the records come. See `struct analysis_config`. */
	struct error *(*record)(struct report *report, const struct thread *thread,
				const struct record *record);
	struct error *(*flush)(struct report *report);
};

extern const struct report_kind summary_report, top_report, tree_report, threads_report, gc_report,
	locks_report, exceptions_report, alloc_report, jit_report, page_report;

/* Both reports are finished ones of kind top_report. */
void diff_print(const struct report *before, const struct report *after);
void diff_print_json(const struct report *before, struct report *after);

/* Like fprintf() of one line, but control characters from the target stay text. */
void print_line(FILE *out, const char *format, ...) printf_like(2);
struct label format_weight(enum unit unit, uint64_t weight);
/* Time goes out in milliseconds. */
void json_weight(struct json *json, const char *key, enum unit unit, uint64_t weight);
/* The keys "view" and "unit". */
void json_view(struct json *json, const struct report_options *options);
void json_function(struct json *json, const char *key, const struct function *function);
/*
 * A frame's label for a table. If it is over `width`, its parameters give way. The caller frees it.
 */
char *short_label(const struct function *function, size_t width);

/*
 * Says that `contents` are absent and what records them. `event` is 0, or the one that is needed.
 */
char *explain_absence(const struct analysis *analysis, const char *contents,
		      const char *recorded_by, uint32_t event);
char *explain_empty_view(const struct analysis *analysis, enum view view);
