/* async_plumbing.h - the frames that a call tree in a terminal leaves out. */
#pragma once

#include "trace/frame.h"

/* Whether `function` only starts, resumes or completes an async method or a task. */
bool function_is_async_plumbing(const struct function *function);
