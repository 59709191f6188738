/*
 * watchdog.h - notice that the pipeline is stuck.
 *
 * The pipeline reads the files of its targets. A file system that hangs, as NFS and FUSE can,
 * blocks it for any length of time, and no system call can put a deadline on that.
 */
#pragma once

#include "pipeline/pipeline.h"

/* Set `pipeline`, and zero the rest. */
struct watchdog {
	struct pipeline *pipeline;
	uint64_t progress, checked_at, stuck_for;
	bool has_warned;
};

/*
 * Returns a warning once for each long stall, and otherwise NULL. The caller frees it. Call this
 * many times a second.
 */
char *watchdog_look(struct watchdog *watchdog);
/*
 * Waits for the pipeline to end, and fails if it stays stuck. The pipeline's thread then still
 * runs, so nothing may be freed.
 */
struct error *watchdog_await_end(struct watchdog *watchdog);
