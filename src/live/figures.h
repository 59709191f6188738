/* figures.h - what `dntrace top` shows of one interval, and its text and JSON. */
#pragma once

#include "base/json.h"
#include "live/lines.h"

/* The runtime publishes these once a second. */
enum gauge {
	GAUGE_HEAP,
	GAUGE_RESIDENT,
	GAUGE_ALLOCATION,
	GAUGE_POOL_THREADS,
	GAUGE_POOL_QUEUE,
	GAUGE_CONTENTIONS,
	GAUGE_OPEN_REQUESTS,
	GAUGES
};

struct route_figures {
	char *name;
	uint64_t count, errors, p50, p99, ns;
};

struct method_figures {
	char *name, *shown;
	uint64_t self, inclusive;
};

struct finding_figures {
	const char *kind;
	char *text;
	char *subject; /* A later finding with the same subject replaces this one. */
	uint64_t seen_at;
};

/* It owns all its strings. A zeroed struct is empty. */
struct figures {
	uint32_t pid;
	char *title;
	uint64_t end_utc, duration, cpu_ns;
	uint64_t collections, pause_ns, longest_pause, exceptions, lock_wait_ns, lost;
	bool has_gauge[GAUGES];
	double gauges[GAUGES];
	char *request_note; /* why the routes are incomplete, or NULL */
	VEC(struct route_figures) routes;
	VEC(struct method_figures) methods;
	VEC(struct finding_figures) findings;
};

/* Lays the figures out for a screen of that size. The lists are cut to fit it. */
void figures_lines(const struct figures *figures, size_t width, size_t height, line_list *out);

void figures_json(const struct figures *figures, struct json *json);

void finding_figures_deinit(struct finding_figures *finding);

void figures_free(struct figures *figures);
