/*
 * emit.h - the pipeline's last stage, which completes records and hands them to the sink.
 *
 * It does the work that needs time order: it decodes user_events, unwinds deferred stacks, joins
 * each switch-out with its stack, and drops what the kernel reports of a thread after its exit.
 */
#pragma once

#include "pipeline/reorder.h"

void emit_pending(struct pipeline *p, struct pending_record *pending);
/* Hands a complete record to the sink. A record that is late gets the time of the last one. */
void emit_record(struct pipeline *p, struct record *record);
/* Emits the estimates for the exceptions that no report of the counter will cover any more. */
void emit_last_estimates(struct pipeline_process *process, uint64_t time);
/* Frees the state of the threads that had ended by `time`, or of all threads if that is NEVER. */
void emit_forget_threads(struct pipeline_process *process, uint64_t time);
