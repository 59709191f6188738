/*
 * requests.h - follow each request from its start to its stop, across threads and awaits.
 *
 * A request is known by its activity id, and all that it does has that id as a prefix. Requests are
 * followed only while a RequestCoverage record says that their events are being recorded.
 */
#pragma once

#include "model/entities.h"

/* Applies an event of a library, or an OpenRequest record. Ignores any other record. */
void requests_add(struct model *model, struct process *process, struct thread *thread,
		  const struct record *record);
void requests_set_coverage(struct model *model, struct process *process,
			   enum request_coverage coverage, uint64_t time);
/* Leaves the time of the process's open requests unexplained, because events have been lost. */
void requests_note_loss(struct model *model, struct process *process, uint64_t time);
/* Ends the process's open requests as unfinished, because it or the stream has ended. */
void requests_end(struct model *model, struct process *process, uint64_t time);
/* Gives the request its route now, by a guess if the events have not told it yet. */
void request_settle_route(struct model *model, struct request *request);
/* Returns the activity by which `request` is known. */
struct activity_path request_activity(const struct request *request);
void requests_deinit(struct requests *requests);
