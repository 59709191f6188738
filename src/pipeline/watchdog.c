#include "pipeline/watchdog.h"

#include "base/clock.h"

#define WARNING_TIME (5 * SECOND)
#define PATIENCE (20 * SECOND)
#define LOOK_INTERVAL (200 * MILLISECOND)

const char *watchdog_look(struct watchdog *dog)
{
	uint64_t now = clock_now(), progress = pipeline_progress(dog->pipeline);

	/* A long gap means that we were stopped too. The sink has deadlines of its own. */
	if (progress && progress == dog->progress)
		dog->stuck_for += MIN(now - dog->looked_at, 2 * LOOK_INTERVAL);
	else
		*dog = (struct watchdog){ dog->pipeline, .progress = progress };
	dog->looked_at = now;
	if (dog->stuck_for < WARNING_TIME || dog->has_warned)
		return NULL;
	dog->has_warned = true;
	return "Reading a recorded process or its files has hung for some seconds. "
	       "Meanwhile nothing is written; "
	       "what does not fit in memory is lost, and counted.";
}

struct error *watchdog_await_end(struct watchdog *dog)
{
	while (!pipeline_await_end(dog->pipeline, LOOK_INTERVAL)) {
		watchdog_look(dog);
		if (dog->stuck_for >= PATIENCE)
			return error_remedy(
				error_with(
					STATUS_TRACING,
					"reading a recorded process or its files has hung for %lu "
					"seconds, so the trace ends where that began",
					dog->stuck_for / SECOND),
				"look for a network or FUSE file system that does not answer");
	}
	return NULL;
}
