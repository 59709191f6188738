/* waterfall.h - one request from its start to its end: its critical path, and all its calls. */
#pragma once

#include "report/report.h"

struct waterfall_row {
	uint64_t start, end;
	enum time_kind time; /* TIME_KINDS for a call that is not on the critical path */
	const char *kind;
	char *text; /* the call's text, or what is awaited; "" for none */
	const struct function *function;
	const struct location *location; /* the line in `function`, or NULL */
	bool failed;
};

/* A zeroed struct is empty. */
struct waterfall {
	struct request_summary request;
	char *path;
	bool finished;
	VEC(struct waterfall_row) rows; /* in the order of their starts */
};

void waterfall_init(struct waterfall *waterfall, const struct request *request,
		    const struct critical_path *path);
void waterfall_print(const struct waterfall *waterfall, const struct report *report);
/* Writes the rows as the member "waterfall" of the open object. */
void waterfall_json(const struct waterfall *waterfall, struct json *json);
void waterfall_deinit(struct waterfall *waterfall);
/* Returns "sql 60%, cpu 25%" for the kinds that have most of the time. The caller frees it. */
char *describe_time(const uint64_t time[TIME_KINDS], size_t most);
