/*
 * watchdog.h - notice that the pipeline is stuck.
 *
 * The pipeline opens its targets' files with a deadline (base/target_file.h). It reads their
 * memory, and the local files that it has opened, without one, and those can still block it.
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
/* Waits until the pipeline has taken up all that is queued. It fails like watchdog_await_end(). */
struct error *watchdog_await_queue(struct watchdog *watchdog, struct queue *queue);
/*
 * Waits for the pipeline to end, and fails if it stays stuck. The pipeline's thread then still
 * runs, so nothing may be freed.
 */
struct error *watchdog_await_end(struct watchdog *watchdog);
