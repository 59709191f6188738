/* calls.h - pair the start and stop events of a request's queries and outgoing calls. */
#pragma once

#include "model/entities.h"

/* The text of a call is cut at this length. */
#define MAX_CALL_TEXT 4000

/* Applies an event of a call of `request`. */
void calls_add(struct model *model, struct thread *thread, struct request *request,
	       const struct request_event *event, uint64_t time);
/* Notes that `thread`, which works for a request, is in that request's `activity` from now on. */
void calls_switch(struct model *model, struct thread *thread, struct activity_path activity,
		  uint64_t time);
void calls_free(struct request *request);
