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
	int fd;		      /* readable by the time that a quarter of the ring has been filled */
	size_t lent;	      /* bytes that have been read, and not freed */
	const void *expected; /* where the last record that was read ends */
	const volatile struct perf_event_mmap_page *control; /* once a record has been read */
};

enum record_terms {
	RECORD_BRIEF,	/* it is valid only during the call */
	RECORD_HURRIED, /* the same, and the ring will overflow unless the visitor is quicker */
	RECORD_LENT,
};

typedef void record_visitor(void *context, struct cursor record, enum record_terms terms);

struct rings {
	VEC(struct ring) per_cpu;
	struct perf_evlist *evlist;
	size_t size; /* of each */
	bool lends;  /* records stay where they are until rings_reclaim() */
};

/*
 * Settles for less than `bytes` on each CPU where the limit on locked memory demands it, and then
 * has no room to lend.
 */
struct error *rings_open(struct rings *rings, size_t bytes, bool lends);
void rings_close(struct rings *rings);
/* Hands each waiting record to `visit`. True if a ring was so full that some may be lost. */
bool rings_drain(struct rings *rings, record_visitor *visit, void *context);
void rings_reclaim(struct rings *rings);
/* Whether so much is lent that the reclaim cannot wait for the next drain. */
bool rings_need_room(const struct rings *rings);

/* An error for a failed perf_event_open(), with the remedy that fits `errnum`. */
struct error *explain_perf_failure(int errnum, const char *what);
