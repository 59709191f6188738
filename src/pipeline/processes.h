/*
 * processes.h - the pipeline's table of processes.
 *
 * An entry lives until its last record has been emitted.
 */
#pragma once

#include "pipeline/reorder.h"

struct pipeline_process *processes_add(struct pipeline *p, const struct process_message *info);
/* Handles a MESSAGE_ATTACH: the runtime has answered, or which methods it reports has changed. */
void processes_attach(struct pipeline_process *process, const struct process_message *info);
/* Returns the latest process with this id, or NULL. */
struct pipeline_process *processes_find(struct pipeline *p, uint32_t pid);
/* Adds a Process record, with `name` and the command line from /proc. */
void processes_describe(struct pipeline_process *process, uint64_t time, const char *name);
/* Frees the process. The other stages have to free their parts of it first. */
void processes_remove(struct pipeline_process *process);
