/*
 * pipeline.h - the thread that turns queued input into the record stream.
 *
 * It owns symbols, unwinding, the reorder buffer and the sink. Mappings and method names take
 * effect on arrival. Stacks are unwound on arrival too, unless their code is not known yet. Records
 * are emitted in time order, once the runtimes' streams can no longer bring an earlier one.
 */
#pragma once

#include "pipeline/params.h"

struct pipeline *pipeline_new(const struct pipeline_params *params);
struct error *pipeline_start(struct pipeline *pipeline);
/* Returns true if the sink has failed. Safe on any thread. */
bool pipeline_failed(const struct pipeline *pipeline);
/*
 * Returns true until the pipeline has read the threads that were blocked at the start. A thread
 * that it reads after the recording's end has an unknown state. Safe on any thread.
 */
bool pipeline_is_reading_threads(const struct pipeline *pipeline);
/*
 * Returns the CPU time of the pipeline's thread, or 0 while that is in the sink or after it has
 * ended. Safe on any thread.
 */
uint64_t pipeline_progress(const struct pipeline *pipeline);
pid_t pipeline_thread_id(const struct pipeline *pipeline);
/*
 * Waits up to `timeout` for the thread to end, as it does after MESSAGE_FINISH or MESSAGE_ABORT.
 * Returns true if it has joined the thread; do not call it again then.
 */
bool pipeline_await_end(struct pipeline *pipeline, uint64_t timeout);
/* Returns the sink's error, or NULL. Call it after the thread has ended. */
struct error *pipeline_result(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);
