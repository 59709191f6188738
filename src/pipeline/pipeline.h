/*
 * pipeline.h - the thread that turns queued input into the record stream.
 *
 * It owns symbols, unwinding, the merge and the sink. Mappings and method names take effect on
 * arrival; stacks are unwound on arrival too, unless their code is not known yet; and records leave
 * in time order once the runtime's streams can no longer hold an earlier one.
 */
#pragma once

#include "pipeline/params.h"

struct pipeline *pipeline_new(const struct pipeline_params *params);
struct error *pipeline_start(struct pipeline *pipeline);
/* Whether the sink has failed. Safe on any thread. */
bool pipeline_failed(const struct pipeline *pipeline);
/* Its thread's CPU time; 0 while the sink is at work, or after its end. Safe on any thread. */
uint64_t pipeline_progress(const struct pipeline *pipeline);
pid_t pipeline_thread_id(const struct pipeline *pipeline);
/* True, once, if MESSAGE_FINISH or MESSAGE_ABORT is handled within `timeout`. */
bool pipeline_await_end(struct pipeline *pipeline, uint64_t timeout);
/* After its end: the sink's error. */
struct error *pipeline_result(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);
