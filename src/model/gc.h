/*
 * gc.h - follow the suspensions of each runtime, and report those for a collection as pauses.
 *
 * A pause runs from GCSuspendEEBegin to GCRestartEEBegin, as GC.GetTotalPauseDuration() counts.
 */
#pragma once

#include "model/entities.h"

/* Applies a GC event of the runtime, or an OpenPause record. Ignores any other record. */
void gc_add(struct model *model, struct process *process, const struct record *record,
	    const struct clr_event *event);
/* Ends the process's open pause, if any, at `time`. */
void gc_end(struct model *model, struct process *process, uint64_t time);
/* Ends the open pause, if any, with an unknown length, because its end may have been lost by
 * `time`. */
void gc_abandon(struct model *model, struct process *process, uint64_t time);
/* Whether `thread` is a server or background GC thread. */
bool thread_is_collector(const struct thread *thread);
