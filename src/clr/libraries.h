/* libraries.h - tell the user's own code from .NET's and other common libraries. */
#pragma once

#include "trace/frame.h"

bool assembly_is_library(const char *name);
/* Whether a native file is one of the system's or the runtime's. */
bool native_module_is_library(const struct module *module);
/* Returns the name of the assembly at `path`, which may be a Windows path. The caller frees it. */
char *assembly_name_of(const char *path);
