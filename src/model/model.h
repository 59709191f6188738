/*
 * model.h - track processes, threads, GC pauses, waits, requests and cgroups for all consumers.
 *
 * Only the model turns records into states and intervals. So the reports, the triggers, the chunks
 * and the agent agree, and a file gives the same answers as a live stream. A consumer passes each
 * record to model_add(), reads the entities, and listens for intervals.
 *
 * A loss ends the open intervals whose end it may have hidden. Their length is reported as unknown.
 */
#pragma once

#include "model/cgroup.h"
#include "model/gc.h"
#include "model/processes.h"
#include "model/requests.h"

/*
 * Initializes an empty model, which must not be moved afterwards. With `keeps_history`, it keeps
 * the threads and processes that have ended, as a report needs. Otherwise it frees them a little
 * after their end, so that it can run for weeks.
 */
void model_init(struct model *model, const struct model_listener *listener, bool keeps_history);
/* Call this before the first record, with the time at which the stream starts. */
void model_begin(struct model *model, uint64_t start);
/* Updates the model from one record. Returns the record's thread, or NULL if it has none. */
const struct thread *model_add(struct model *model, const struct record *record);
/* Ends all open intervals at `time`, where the stream ends. */
void model_finish(struct model *model, uint64_t time);
void model_deinit(struct model *model);
/* Whether any process is in a GC pause. */
bool model_is_paused(const struct model *model);

/* Returns the first process from `index` on that a Process record has described, or NULL. */
const struct process *model_next_described(const struct model *model, size_t index);

/*
 * Loops over the processes that a Process record has described, in the order of their appearance.
 * The model must have been initialized with `keeps_history`.
 */
#define model_each_described(item, model)                                       \
	for (const struct process *item = model_next_described(model, 0); item; \
	     item = model_next_described(model, item->index + 1))
