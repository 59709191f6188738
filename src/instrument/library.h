/* library.h - the profiler library that dntrace carries, and how it gets into a process. */
#pragma once

#include "diagnostics/runtime.h"

/* Loads the library into a running process. */
struct error *library_attach(const struct runtime *runtime);
/*
 * Sets the environment in which runtimes load the library as they start. They can do so until the
 * caller closes `*library_fd`.
 */
struct error *library_set_environment(int *library_fd);
