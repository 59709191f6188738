/*
 * runtime_support.h - what the analysis knows about each version of the runtime.
 *
 * tests/e2e/test_runtimes.py checks every version that counts as known here.
 */
#pragma once

#include "model/model.h"

/*
 * In .NET 6 to 10, Thread.Sleep blocks within this many native frames. A wait for a monitor, a
 * handle or a thread is deeper.
 */
#define DEEPEST_SLEEP 7

enum runtime_support {
	/* The trace has not described a runtime in the process, and so has none of its events. */
	RUNTIME_NOT_ATTACHED,
	/* The version is unknown or untested, so nothing is assumed about the runtime's code. */
	RUNTIME_NOT_KNOWN,
	/* In .NET 6 and 7, the GC waits in the same native function as sleeps and locks do. */
	RUNTIME_PARTLY_KNOWN,
	RUNTIME_KNOWN,
};

enum runtime_support runtime_support_of(const struct process *process);
/*
 * Returns what a report should say about the versions of the trace's runtimes, or NULL if it need
 * say nothing. The caller frees it.
 */
char *runtime_support_note(const struct model *model);
