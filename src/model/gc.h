/*
 * gc.h - follow the suspensions of each runtime, and report those for a collection as pauses.
 *
 * A pause runs from GCSuspendEEBegin to GCRestartEEBegin, as GC.GetTotalPauseDuration() counts.
 */
#pragma once

#include "model/entities.h"

/* Takes one of the runtime's events, or an OpenPause record, and ignores those of other kinds. */
void gc_add(struct model *model, struct process *process, const struct record *record,
	    const struct clr_event *event);
/* Ends the process's open pause, which has lasted until `time`. */
void gc_end(struct model *model, struct process *process, uint64_t time);
/* Ends it with an unknown length, because the event of its end may have been lost. */
void gc_abandon(struct model *model, struct process *process);
/* Whether it is a server or background GC thread. */
bool thread_is_collector(const struct thread *thread);
