/* diagnostics_switch.h - tell whether a process's environment turns .NET's diagnostics off. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* This follows "process N" in a message. */
#define DIAGNOSTICS_ARE_OFF "runs .NET with diagnostics turned off (DOTNET_EnableDiagnostics=0)"

bool diagnostics_are_off(pid_t pid);
