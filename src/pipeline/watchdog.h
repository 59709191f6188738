/*
 * watchdog.h - notice that the pipeline is stuck.
 *
 * It reads the files of its targets, and a file system that hangs, as NFS and FUSE can, holds it
 * for any length of time. No call can put a deadline on that.
 */
#pragma once

#include "pipeline/pipeline.h"

/* Start it zeroed but for the first member. */
struct watchdog {
	struct pipeline *pipeline;
	uint64_t progress, looked_at, stuck_for;
	bool has_warned;
};

/* Call it many times a second. Returns a warning once for each long stall, else NULL. The caller
 * frees it. */
char *watchdog_look(struct watchdog *dog);
/* Waits for the pipeline to end. After an error, its thread still runs, so nothing may be freed. */
struct error *watchdog_await_end(struct watchdog *dog);
