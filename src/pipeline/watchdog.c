#include "pipeline/watchdog.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_helper.h"
#include "base/proc.h"
#include "base/text.h"

#define WARNING_TIME (5 * SECOND)
#define GIVE_UP_TIME (8 * SECOND)
#define CHECK_INTERVAL (200 * MILLISECOND)

/*
 * Returns a copy of the string at `address`, or NULL. The blocked thread may move on and free the
 * string meanwhile, so it is read through /proc.
 */
static char *read_own_string(uint64_t address)
{
	auto_close int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	char text[PATH_MAX];
	ssize_t len = pread(memory, text, sizeof(text), (off_t)address);

	return len > 0 ? xstrndup(text, len) : NULL;
}

/* Names the file of the system call in which the pipeline is blocked. The caller frees the text. */
static char *blocked_file(const struct watchdog *watchdog)
{
	static const char by_descriptor[] = "/proc/self/fd/";
	auto_free char *call =
		file_text("/proc/self/task/%d/syscall", pipeline_thread_id(watchdog->pipeline));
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

char *watchdog_look(struct watchdog *watchdog)
{
	uint64_t now = clock_now(), progress = pipeline_progress(watchdog->pipeline);

	/*
	 * A long gap between checks means that we were stopped too, so it counts only in part. Time
	 * in the sink does not count, as the sink has deadlines of its own.
	 */
	if (progress && progress == watchdog->progress)
		watchdog->stuck_for += MIN(now - watchdog->checked_at, 2 * CHECK_INTERVAL);
	else
		*watchdog =
			(struct watchdog){ .pipeline = watchdog->pipeline, .progress = progress };
	watchdog->checked_at = now;
	if (watchdog->stuck_for < WARNING_TIME || watchdog->has_warned)
		return NULL;
	watchdog->has_warned = true;
	auto_free char *file = blocked_file(watchdog);
	return xasprintf("Blocked for %lu s reading %s. Output is paused, and events are dropped "
			 "and counted once the queue is full. Check that file system.",
			 WARNING_TIME / SECOND, file);
}

static struct error *give_up_if_stuck(struct watchdog *watchdog)
{
	free(watchdog_look(watchdog));
	if (watchdog->stuck_for < GIVE_UP_TIME)
		return NULL;
	auto_free char *file = blocked_file(watchdog);
	return error_remedy(
		error_with(STATUS_TRACING,
			   "blocked for %lu s reading %s, so the trace ends where that began",
			   watchdog->stuck_for / SECOND, file),
		HUNG_FILE_REMEDY);
}

struct error *watchdog_await_queue(struct watchdog *watchdog, struct queue *queue)
{
	/* A few bytes of a stream do not wake the pipeline by themselves. */
	pthread_cond_signal(&queue->filled);
	for (; queue->bytes; poll(NULL, 0, 1))
		TRY(give_up_if_stuck(watchdog));
	return NULL;
}

struct error *watchdog_await_end(struct watchdog *watchdog)
{
	while (!pipeline_await_end(watchdog->pipeline, CHECK_INTERVAL))
		TRY(give_up_if_stuck(watchdog));
	return NULL;
}
