/* waits.h - pair the runtime's start and stop events of waits for locks and for wait handles. */
#pragma once

#include "model/entities.h"

/* Takes one of the runtime's events, or an OpenWait record, and ignores those of other kinds. */
void waits_add(struct model *model, struct thread *thread, const struct record *record,
	       const struct clr_event *event);
/* Ends the thread's open waits, which have lasted until `time`. */
void waits_end(struct model *model, struct thread *thread, uint64_t time);
/* Ends them with an unknown length, because their stop events may have been lost. */
void waits_abandon(struct model *model, struct thread *thread);
