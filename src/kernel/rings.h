/*
 * rings.h - a ring buffer on each CPU, mapped and read by libperf.
 *
 * The rings belong to placeholder events on our own process. Real events are redirected into them,
 * so the rings stay the same while threads and targets come and go.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct ring {
	int cpu;
	int fd; /* readable once the ring is a quarter full */
};

struct rings {
	VEC(struct ring) per_cpu;
	struct perf_evlist *evlist;
	size_t size; /* of each */
};

/* Settles for less than `bytes` on each CPU where the limit on locked memory demands it. */
struct error *rings_open(struct rings *rings, size_t bytes);
void rings_close(struct rings *rings);
/* Hands each waiting record to `visit`, and frees its place. */
/* Returns whether one was so full that records may have been lost. */
bool rings_drain(struct rings *rings, void (*visit)(void *context, struct cursor record),
		 void *context);

/* An error for a failed perf_event_open(), with the remedy that fits `errnum`. */
struct error *explain_perf_failure(int errnum, const char *what);
