/*
 * discovery.h - find .NET runtimes as they appear, by scanning /proc repeatedly.
 *
 * A process is examined often soon after its start or exec, and later only to see whether it has
 * exec'd again. A scan can block on a process's locks and file systems, so a recording runs it on
 * the discovery thread.
 */
#pragma once

#include "base/map.h"
#include "base/proc.h"

/*
 * With this variable set, a runtime is suspended at start-up until it gets a command on its usual
 * socket. Any hexadecimal number but 0 will do, so we also use the value as a mark for the
 * processes that we launched and must resume.
 */
#define SUSPEND_VARIABLE "DOTNET_DefaultDiagnosticPortSuspend"

/* Set `mark`, and zero the rest. */
struct discovery {
	/* If not NULL, find only processes whose SUSPEND_VARIABLE has this value. */
	const char *mark;
	struct map seen; /* From pid to `struct seen_process`. */
	uint64_t round;
	_Atomic bool is_cancelled; /* Another thread may set this, to end a scan early. */
	size_t marked; /* How many processes, .NET or not, had the mark in the last scan. */
};

/* Appends to `found` the candidates that have opened a diagnostics socket since the last scan. */
void discovery_scan(struct discovery *discovery, const pid_list *candidates, pid_list *found);
/* Makes discovery_scan() report the process again. */
void discovery_forget(struct discovery *discovery, pid_t pid);
/* Returns how long to wait between two scans. */
uint64_t discovery_interval(const struct discovery *discovery);
void discovery_deinit(struct discovery *discovery);
bool process_has_mark(pid_t pid, const char *mark);
