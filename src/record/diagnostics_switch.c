#include "record/diagnostics_switch.h"

#include <string.h>

#include "base/proc.h"

bool diagnostics_are_off(pid_t pid)
{
	static const char *const switches[] = { "DOTNET_EnableDiagnostics",
						"DOTNET_EnableDiagnostics_IPC",
						"COMPlus_EnableDiagnostics",
						"COMPlus_EnableDiagnostics_IPC" };

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		auto_free char *value = proc_variable(pid, switches[i]);
		if (value && strcmp(value, "0") == 0)
			return true;
	}
	return false;
}
