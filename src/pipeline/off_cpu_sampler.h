/*
 * off_cpu_sampler.h - read the stacks of blocked threads from /proc.
 *
 * Recording each switch costs in proportion to the number of switches. Sampling the threads has a
 * cost that we choose, and finds each wait with a chance in proportion to its length.
 */
#pragma once

#include "pipeline/reorder.h"

/* Adds an AlreadyWaiting record for each blocked thread, which may never wake to show its stack. */
void off_cpu_note_blocked_threads(struct pipeline_process *process);
/* Adds one for a thread whose switch-out had no stack, if it is still blocked. */
void off_cpu_note_long_wait(struct pipeline_process *process, pid_t tid);
/* Adds a WaitSample for each blocked thread of each runtime, and sets `p->next_wait_samples`. */
void off_cpu_sample(struct pipeline *p);
/* Frees this stage's part of the process. */
void off_cpu_forget(struct pipeline_process *process);
