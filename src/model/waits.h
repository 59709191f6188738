/* waits.h - pair the runtime's start and stop events of waits for locks and for wait handles. */
#pragma once

#include "model/entities.h"

/* Applies a contention or wait event of the runtime, or an OpenWait record. Ignores any other. */
void waits_add(struct model *model, struct thread *thread, const struct record *record,
	       const struct clr_event *event);
/* Ends the thread's open waits at `time`. */
void waits_end(struct model *model, struct thread *thread, uint64_t time);
/* Ends the open waits with an unknown length, because their stop events may have been lost. */
void waits_abandon(struct model *model, struct thread *thread);
/* Applies a LockOwner record. The first of a scan replaces those of the scan before. */
void waits_add_owner(struct model *model, struct process *process, const struct record *record);
