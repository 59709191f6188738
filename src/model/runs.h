/* runs.h - follow threads into and out of requests, and keep the steps of each run. */
#pragma once

#include "model/entities.h"

/* Past these sizes, a request keeps no steps, and its time is unexplained. */
#define MAX_REQUEST_BYTES (16 * MIB)
#define MAX_OPEN_REQUEST_BYTES (128 * MIB)

/* Makes `thread` work for `request` from `time` on. With NULL, it works for none. */
void runs_switch(struct model *model, struct thread *thread, struct request *request,
		 uint64_t time);
/* Adds a step to the run that `thread` is in, if any. It fills in the links, and copies `stack`. */
void runs_add_step(struct model *model, const struct thread *thread, struct step step,
		   struct stack stack);
/* Applies an event about a task. */
void runs_add_task_event(struct model *model, struct thread *thread, const struct record *record,
			 const struct request_event *event);
/* Applies an Await record, which has the line at which a task is being suspended. */
void runs_add_await(struct model *model, struct thread *thread, const struct record *record);
/* Counts `bytes` more for the request. Returns false if it or the model has no room for them. */
bool request_reserve(struct model *model, struct request *request, size_t bytes);
/* Frees the request's runs and tasks, so that none of its time is explained. */
void runs_discard(struct model *model, struct request *request, enum request_gap why);
void await_sites_free(struct requests *requests);
