/* short_names.h - make a call tree readable in a terminal: short names, and no async plumbing. */
#pragma once

#include "trace/frame.h"

/*
 * Returns the function's name without its parameters. A method also loses its assembly, namespace
 * and type arguments, which leaves "Type.Method". The caller frees the name.
 */
char *function_short_name(const struct function *function);
/* Whether `function` only starts, resumes or completes an async method or a task. */
bool function_is_async_plumbing(const struct function *function);
