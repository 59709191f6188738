/* precheck.h - catch a mistyped or too wide name before the process is changed, as that cannot be
 * undone. */
#pragma once

#include "diagnostics/runtime.h"
#include "instrument/method_pattern.h"

struct precheck {
	uint64_t matches;
	/* The assemblies include the program's own, as those of a single-file app do not, and all
	 * could be read. */
	bool is_complete;
};

/* Tries the patterns on the assemblies that the process has mapped from files. */
struct precheck precheck_patterns(const struct runtime *runtime, method_pattern_list *patterns);
