/*
 * route_queue.h - hold samples and records until the route of their request is known.
 *
 * A route is known a moment after its request has begun, or only at its end if the app has no
 * endpoints. All that comes meanwhile waits too, so that the order stays as it is.
 */
#pragma once

#include "analysis/view.h"
#include "base/arena.h"

/* Past this size, the route of the first request in the queue is guessed. */
#define MAX_QUEUED_BYTES (32 * MIB)

/* Set the first three members, and zero the rest. */
struct route_queue {
	void (*on_sample)(void *context, const struct sample *sample);
	void (*on_record)(void *context, const struct thread *thread, const struct record *record,
			  const struct request_tag *request);
	void *context;

	struct queued *first, *last;
	struct map tags; /* from a request's id to a `struct held_tag` */
	struct arena arena;
};

/* These two pass their argument on, at once if nothing has to wait. `request` may be NULL. */
void route_queue_add_sample(struct route_queue *queue, const struct sample *sample,
			    struct request *request);
void route_queue_add_record(struct route_queue *queue, const struct thread *thread,
			    const struct record *record, struct request *request);
/* Passes on all that waited only for this request, which has just got its route. */
void route_queue_release(struct route_queue *queue, const struct request *request);
/* Returns the request that has to get its route now because the queue is full, or NULL. */
struct request *route_queue_overdue(const struct route_queue *queue);
void route_queue_deinit(struct route_queue *queue);
