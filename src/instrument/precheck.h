/* precheck.h - catch a mistyped name before the library is loaded, as that cannot be undone. */
#pragma once

#include "diagnostics/runtime.h"
#include "instrument/method_pattern.h"

/*
 * Tries the patterns on the assemblies that the process has mapped from files. Returns false if
 * those do not include the program's own, as in a single-file app, so that the result means
 * nothing.
 */
bool precheck_patterns(const struct runtime *runtime, method_pattern_list *patterns);
