/*
 * thread_ids.h - translate the thread ids that a runtime in a container uses into ours.
 *
 * /proc gives a thread's two ids only while it lives, so we read them as soon as we know of it.
 */
#pragma once

#include "pipeline/state.h"

/* Reads the inner id of the thread that we know as `tid`. */
void thread_ids_learn(struct pipeline_process *process, pid_t tid);
void thread_ids_learn_all(struct pipeline_process *process);
/* Returns our id for the runtime's `inner`, or 0 if the thread ended before we could read it. */
uint32_t thread_ids_translate(struct pipeline_process *process, uint32_t inner);
