/*
 * upload_queue.h - a bounded queue of profiles, and the thread that delivers them in order.
 *
 * It tries again with growing pauses. When it is full, the oldest go. All that goes is counted.
 */
#pragma once

#include <pthread.h>

#include "agent/exporter.h"

enum drop_cause { DROP_REFUSED, DROP_NO_ROOM, DROP_TOO_OLD, DROP_AT_EXIT, DROP_CAUSES };

/* Set the members up to the blank line, and zero the rest. */
struct upload_queue {
	struct exporter *exporter;
	size_t limit; /* in bytes */
	void (*tell)(const char *text);
	void (*warn)(const char *text);

	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct upload *first, *last;
	size_t bytes;
	_Atomic uint64_t give_up_at;
	uint64_t delivered, dropped[DROP_CAUSES];
	uint64_t reported_drops, warned_at;
	char *last_complaint;
};

struct error *upload_queue_start(struct upload_queue *uploads);
/* Takes over the parcel. It never waits for the backend. */
void upload_queue_add(struct upload_queue *uploads, struct upload *upload);
/* Goes on delivering for a few seconds at most, and ends the thread. */
void upload_queue_finish(struct upload_queue *uploads);
/* What has been delivered and dropped, as a sentence. The caller frees it. */
char *upload_queue_totals(const struct upload_queue *uploads);
