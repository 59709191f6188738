/*
 * user_event.h - decode the records that a runtime writes to user_events.
 *
 * Only the first record of each event type carries its metadata, so decode in time order.
 */
#pragma once

#include "trace/record.h"

/* Each process needs its own decoder, because event ids differ between them. Start it zeroed. */
struct user_event_decoder {
	struct map schemas; /* by provider and event id */
	struct activity activity;
};

/*
 * Turns `record`, whose payload is the raw record from a tracepoint of `provider`, into the event
 * inside. Returns false if the record is malformed. `provider` must be the same pointer each time.
 */
bool user_event_decode(struct user_event_decoder *decoder, struct schemas *schemas,
		       const char *provider, struct record *record);
void user_event_decoder_deinit(struct user_event_decoder *decoder);
