/*
 * runtime_frames.h - fold the runtime's nameless frames into what they do.
 *
 * The recorder has marked the functions whose work it could tell (symbols/runtime_code.h). All that
 * such a function calls is part of that work, up to the next marked function.
 */
#pragma once

#include "trace/frame.h"

/* Set `frames`, and zero the rest. */
struct runtime_frames {
	struct frames *frames;
	const struct location *labels[WORKS];
	location_list named; /* by function index, the frame for its alias */
	location_list folded;
};

/*
 * Returns `stack` with those frames folded, which is valid until the next call. `self` is an index
 * into the stack, and is changed to suit. `thread_name` may be "".
 */
struct stack runtime_frames_fold(struct runtime_frames *folder, struct stack stack,
				 const char *thread_name, uint32_t *self);
void runtime_frames_deinit(struct runtime_frames *folder);

/*
 * Returns the work of the runtime that `stack` is in: that of the innermost marked function below
 * the last managed frame, or else that of the thread. It is WORK_UNMARKED if neither tells, and
 * WORK_NONE if the stack has no frame of the runtime there.
 */
enum runtime_work runtime_work_of(struct stack stack, const char *thread_name);

/* Whether it is a frame such as [GC], which stands for nameless ones. */
static inline bool function_is_folded(const struct function *function)
{
	return function->work && !function->offset && function->name &&
	       !*function->module->build_id;
}
