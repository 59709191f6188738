/*
 * upload_queue.h - a bounded queue of profiles, and the thread that delivers them in order.
 *
 * The thread retries a failed upload with growing delays. If only its series is refused, the other
 * series go on meanwhile. When the queue is full, it drops the
 * oldest uploads. Every drop is counted.
 */
#pragma once

#include <pthread.h>

#include "agent/exporter.h"
#include "base/map.h"

enum drop_cause {
	DROP_REFUSED,
	DROP_NO_ROOM,
	DROP_TOO_OLD,
	DROP_AT_EXIT,
	DROP_IN_PART,
	DROP_CAUSES
};

/*
 * The caller sets `exporter`, `limit`, `info` and `warn` before upload_queue_start(). The other
 * members start as zero.
 */
struct upload_queue {
	struct exporter *exporter;
	size_t limit; /* in bytes */
	void (*info)(const char *text);
	void (*warn)(const char *text);

	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct upload *first, *last;
	size_t bytes;
	struct map holds;      /* from a series, or "" for all, to a `struct hold` */
	uint64_t delivered_at; /* in ns since 1970, or 0 */
	_Atomic uint64_t give_up_at;
	uint64_t delivered, dropped[DROP_CAUSES];
	uint64_t reported_drops, warned_at;
	char *last_failure;
};

struct error *upload_queue_start(struct upload_queue *uploads);
/* Queues `upload`, and takes ownership of it. It never waits for the exporter. */
void upload_queue_add(struct upload_queue *uploads, struct upload *upload);
/* Goes on delivering for `patience` at most, and ends the thread. */
void upload_queue_finish(struct upload_queue *uploads, uint64_t patience);
/* Returns a sentence that counts the delivered and dropped profiles. The caller frees it. */
char *upload_queue_totals(const struct upload_queue *uploads);
