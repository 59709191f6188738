/* profiler.h - load an ICorProfiler profiler into a runtime. */
#pragma once

#include "diagnostics/runtime.h"

struct profiler {
	uint8_t clsid[16];
	const char *library;
	const char *data; /* The client data to pass to the profiler, or NULL. */
	uint64_t timeout;
};

/* Parses a GUID, with or without braces. */
struct error *clsid_parse(const char *text, uint8_t ret[16]);
/*
 * Loads the profiler into a running process. If the process cannot see or read the library, it gets
 * a copy in its temporary directory for as long as the loading takes. If we cannot see the library,
 * we look for it under the process's root.
 */
struct error *profiler_attach(const struct profiler *profiler, const struct runtime *runtime);
/*
 * Sets the environment variables that make the runtimes we launch load the profiler. A runtime
 * silently ignores a bad profiler, so this first tries to load it, and fails if it is bad.
 */
struct error *profiler_set_environment(const struct profiler *profiler);
