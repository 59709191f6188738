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
/* The same for a library that is only open as `library_fd`. `profiler->library` is just its name.
 */
struct error *profiler_attach_copy(const struct profiler *profiler, const struct runtime *runtime,
				   int library_fd);
/*
 * Sets the environment variables that make the runtimes we launch load the profiler. A runtime
 * silently ignores a bad profiler, so this first tries to load it, and fails if it is bad.
 */
struct error *profiler_set_environment(const struct profiler *profiler);
/* Sets those variables without a trial. The runtimes open the library at `path`. */
void profiler_put_variables(const struct profiler *profiler, const char *path);
/* Returns the profiler that the process's environment names, or NULL. The caller frees it. */
char *profiler_in_environment(pid_t pid);
