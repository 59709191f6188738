/*
 * eventpipe_input.h - parse the streams of a runtime's EventPipe sessions.
 *
 * The names of methods go to the address space at once. Other events go to the reorder buffer.
 */
#pragma once

#include "pipeline/reorder.h"

/* Parses the bytes of a MESSAGE_STREAM. The caller keeps the message. */
void eventpipe_input_add(struct pipeline_process *process, const struct message *message);
/* Frees this stage's part of the process. */
void eventpipe_input_forget(struct pipeline_process *process);
