#include "pipeline/watchdog.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"

#define WARNING_TIME (5 * SECOND)
#define PATIENCE (20 * SECOND)
#define LOOK_INTERVAL (200 * MILLISECOND)

/* Returns the path that a blocked open() of ours was given. The thread may move on meanwhile. */
static char *read_own_string(uint64_t address)
{
	auto_close int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	char text[PATH_MAX];
	ssize_t len = pread(memory, text, sizeof(text), (off_t)address);

	return len > 0 ? xstrndup(text, len) : NULL;
}

/* Names the file of the system call in which the pipeline is blocked. The caller frees the text. */
static char *blocked_file(const struct watchdog *dog)
{
	static const char by_descriptor[] = "/proc/self/fd/";
	auto_free char *call =
		file_text("/proc/self/task/%d/syscall", pipeline_thread_id(dog->pipeline));
	auto_free char *link = NULL;
	char *rest = call ?: "-1", *path = NULL;
	long number = strtol(rest, &rest, 10);
	uint64_t first = strtoul(rest, &rest, 16), second = strtoul(rest, &rest, 16);

	if (number == SYS_openat || number == SYS_openat2)
		path = read_own_string(second);
	else if (call && isdigit((unsigned char)*call) &&
		 (number == SYS_read || number == SYS_pread64))
		path = xasprintf("%s%lu", by_descriptor, first);
	if (path && text_starts(path, by_descriptor)) {
		link = xasprintf("fd/%s", path + strlen(by_descriptor));
		free(path);
		path = proc_link(getpid(), link);
	}
	return path ?: xstrdup("the files or the memory of a recorded process");
}

char *watchdog_look(struct watchdog *dog)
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
	auto_free char *file = blocked_file(dog);
	return xasprintf("Blocked for %lu s reading %s. Output is paused, and events are dropped "
			 "and counted once the queue is full. Check that file system.",
			 WARNING_TIME / SECOND, file);
}

struct error *watchdog_await_end(struct watchdog *dog)
{
	while (!pipeline_await_end(dog->pipeline, LOOK_INTERVAL)) {
		free(watchdog_look(dog));
		if (dog->stuck_for < PATIENCE)
			continue;
		auto_free char *file = blocked_file(dog);
		return error_remedy(
			error_with(
				STATUS_TRACING,
				"blocked for %lu s reading %s, so the trace ends where that began",
				dog->stuck_for / SECOND, file),
			"look for a network or FUSE file system that does not answer");
	}
	return NULL;
}
