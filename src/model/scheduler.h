/*
 * scheduler.h - follow each thread between running, runnable and blocked, so that all of its time
 * is in exactly one slice.
 *
 * A slice in which context switches may have been lost is SCHED_UNKNOWN. docs/thread-time.md has
 * the rules.
 */
#pragma once

#include "model/entities.h"

/* Applies a built-in event about `thread`. Ignores the events that change no state. */
void scheduler_add(struct model *model, struct thread *thread, const struct record *record);
/* Ends the slice of a running thread at `time`, and begins another. */
void scheduler_split(struct model *model, struct thread *thread, uint64_t time);
/* Ends the thread's last slice. */
void scheduler_end(struct model *model, struct thread *thread, uint64_t time);
/* Returns the thread's present state, or SCHED_UNKNOWN if a change of it may have been lost. */
enum sched_state scheduler_state(const struct model *model, const struct thread *thread);
/* Adds the thread's time in each state, up to `now`, to `sum`. */
void scheduler_add_up(const struct model *model, const struct thread *thread, uint64_t now,
		      uint64_t sum[SCHED_STATES]);
