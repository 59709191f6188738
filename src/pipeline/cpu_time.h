/*
 * cpu_time.h - record the CPU time that the kernel has charged to each process.
 *
 * The source is the process's CPU clock, which includes the threads that have ended, needs no
 * privilege, and can be read until the process's parent has collected its exit code. Each CpuTime
 * record has the increase since the reading before it, so any part of the stream can be checked.
 */
#pragma once

#include "pipeline/reorder.h"

/* Finds the clock of a process that has just been added, and takes the first reading. */
void cpu_time_watch(struct pipeline_process *process);
/* Adds a CpuTime record if the process has run since the last reading. */
void cpu_time_read(struct pipeline_process *process);
/* Calls cpu_time_read() for every process. */
void cpu_time_poll(struct pipeline *p);
/* Stops reading the clock of a process that has ended, whose pid may be used again. */
void cpu_time_stop(struct pipeline_process *process);
