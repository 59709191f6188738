/*
 * discovery.h - notice .NET runtimes as they appear, by looking through /proc again and again.
 *
 * A process is examined often while its program is young, and later only for an exec. Looking can
 * block on a process's locks and file systems, so a recording leaves it to a thread.
 */
#pragma once

#include "base/map.h"
#include "base/proc.h"

/*
 * With this set, a runtime waits at its start for a command on its usual socket. Any hexadecimal
 * number but 0 will do, so the value also marks the processes that are ours to resume.
 */
#define SUSPEND_VARIABLE "DOTNET_DefaultDiagnosticPortSuspend"

/* Start it zeroed but for the first member. */
struct discovery {
	const char *mark; /* if not NULL, only processes with this SUSPEND_VARIABLE count */
	struct map seen;
	uint64_t round;
	size_t marked; /* processes that had the mark in the last round, .NET or not */
};

/* Appends those of `candidates` that have got a diagnostics socket since the last call. */
void discovery_scan(struct discovery *discovery, const pid_list *candidates, pid_list *found);
/* Makes the next call report the process again. */
void discovery_forget(struct discovery *discovery, pid_t pid);
/* A good time between two calls. */
uint64_t discovery_interval(const struct discovery *discovery);
void discovery_deinit(struct discovery *discovery);
bool process_has_mark(pid_t pid, const char *mark);
