/*
 * throttling.h - watch the CPU quotas that apply to the recorded processes.
 *
 * Each cgroup is polled once, however many of the processes are in it.
 */
#pragma once

#include "pipeline/reorder.h"

/* Finds the process's quotas, and adds a Cgroup record for each. Call it once for a process. */
void throttling_watch(struct pipeline_process *process, uint64_t time);
/* Adds a Throttled record for each cgroup that has been throttled since the last call. */
void throttling_poll(struct pipeline *p, uint64_t time);
/* Frees this stage's part of the process. */
void throttling_forget(struct pipeline_process *process);
