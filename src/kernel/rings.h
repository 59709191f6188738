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
	int fd; /* It is readable by the time that a quarter of the ring is full. */
	/* The bytes that have been read but not yet given to rings_reclaim(). */
	size_t unreclaimed;
	const void *last_record_end; /* Where the last record that was read ends. */
	/* The kernel's control page. A drain sets it on reading the first record. */
	const volatile struct perf_event_mmap_page *control;
};

enum record_terms {
	RECORD_TRANSIENT, /* The record is valid only during the call. */
	RECORD_HURRIED,	  /* Likewise, and the ring will overflow unless the visitor speeds up. */
	RECORD_IN_RING,	  /* The record is valid until rings_reclaim(). */
};

typedef void record_visitor(void *context, struct cursor record, enum record_terms terms);

struct rings {
	VEC(struct ring) per_cpu;
	struct perf_evlist *evlist;
	size_t size;	/* The size of each ring, in bytes. */
	bool zero_copy; /* Records stay in the ring until rings_reclaim(). */
};

/*
 * Opens a ring of up to `bytes` on each CPU. If the limit on locked memory forces smaller rings,
 * `zero_copy` is turned off.
 */
struct error *rings_open(struct rings *rings, size_t bytes, bool zero_copy);
void rings_close(struct rings *rings);
/* Visits each waiting record. Returns true if a ring was so full that some may be lost. */
bool rings_drain(struct rings *rings, record_visitor *visit, void *context);
/* Lets the kernel overwrite all the records that have been read. */
void rings_reclaim(struct rings *rings);
/* Returns true if a ring is so full of read records that rings_reclaim() cannot wait a drain. */
bool rings_need_room(const struct rings *rings);

/* Returns an error for a failed perf_event_open(), with the remedy that fits `errnum`. */
struct error *explain_perf_failure(int errnum, const char *what);

/* Returns the name of the capability that gives full access to perf events on this machine. */
const char *perf_capability(void);
