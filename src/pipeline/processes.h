/* processes.h - the pipeline's table of processes. An entry lives until its last record has left.
 */
#pragma once

#include "pipeline/reorder.h"

struct pipeline_process *processes_add(struct pipeline *p, const struct process_message *about);
/* Notes that the process's runtime has answered, or that what it will report has changed. */
void processes_attach(struct pipeline_process *process, const struct process_message *about);
/* Returns the latest process with this id, or NULL. */
struct pipeline_process *processes_find(struct pipeline *p, uint32_t pid);
/* Adds a Process record, with `name` and the command line from /proc. */
void processes_describe(struct pipeline_process *process, uint64_t time, const char *name);
/* Frees the process. The other stages have to free their parts of it first. */
void processes_remove(struct pipeline_process *process);
