/*
 * live_heap.h - follow each sampled allocation through the collections, until one frees it.
 *
 * A collection first lists the regions of each generation, and then the ranges of addresses that
 * survive or move. A sample in a collected generation that is in no such range has died.
 */
#pragma once

#include "clr/events.h"
#include "model/entities.h"

/* Applies an event of the runtime, or a LiveObject record. Ignores any other record. */
void live_heap_add(struct model *model, struct process *process, const struct record *record,
		   const struct clr_event *event);
/* Drops all of the process's objects. With a `time`, that is because events have been lost then. */
void live_heap_discard(struct model *model, struct process *process, uint64_t time);
