/* profiler.h - load an ICorProfiler profiler into a runtime. */
#pragma once

#include "diagnostics/runtime.h"

struct profiler {
	uint8_t clsid[16];
	const char *library;
	const char *data; /* or NULL */
	uint64_t timeout;
};

/* With or without braces. */
struct error *clsid_parse(const char *text, uint8_t ret[16]);
/*
 * A library that the process cannot see or read is copied to its temporary directory, for as long
 * as the loading takes. One that we cannot see is looked for in the process's root.
 */
struct error *profiler_attach(const struct profiler *profiler, const struct runtime *runtime);
/*
 * Sets the variables that make the runtimes which we start load it. They would ignore one that is
 * no good without a word, so this tries it first.
 */
struct error *profiler_set_environment(const struct profiler *profiler);
