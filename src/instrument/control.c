#include "instrument/control.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "base/text.h"
#include "instrument/library.h"
#include "instrument/memory_file.h"

#define POLL_INTERVAL_MS 2

struct error *probe_settings_check(const struct probe_settings *settings)
{
	size_t size = 1;

	for (size_t i = 0; i < settings->pattern_count; i++) {
		if (!*settings->patterns[i])
			return error_with(STATUS_ARGUMENT, "the name of a method is empty");
		size += strlen(settings->patterns[i]) + 1;
	}
	return size > MAX_PATTERN_BYTES ?
		       error_with(STATUS_ARGUMENT,
				  "the names of the methods are longer than %d bytes in all",
				  MAX_PATTERN_BYTES) :
		       NULL;
}

/* Returns the path of the library's memory in the process, or NULL. */
static char *find_memory(pid_t pid)
{
	auto_vec pid_list descriptors = { 0 };

	proc_descriptors(pid, &descriptors);
	vec_each(fd, &descriptors) {
		auto_free char *name = xasprintf("fd/%d", *fd);
		auto_free char *link = proc_link(pid, name);

		if (link && strcmp(link, "/memfd:" PROBES_MEMORY_NAME " (deleted)") == 0)
			return xasprintf("/proc/%d/%s", pid, name);
	}
	return NULL;
}

bool control_is_present(pid_t pid)
{
	auto_free char *path = find_memory(pid);

	return path;
}

/* A descriptor may have become something else since it was listed, such as a device or a FIFO. */
static int open_memory(const char *path)
{
	auto_close int located = open(path, O_PATH | O_CLOEXEC);
	auto_free char *own = xasprintf("fd/%d", located);
	auto_free char *link = located < 0 ? NULL : proc_link(getpid(), own);
	auto_free char *own_path = xasprintf("/proc/self/%s", own);

	return link && text_starts(link, "/memfd:") ? open(own_path, O_RDWR | O_CLOEXEC) : -1;
}

static struct error *lock_and_map(struct control *c)
{
	pid_t holder;

	if (fcntl(c->fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0) {
		probes_memory_is_locked(c->fd, &holder);
		return holder ? error_with(STATUS_TRACING,
					   "another dntrace, process %d, is instrumenting it",
					   holder) :
				error_with(STATUS_TRACING, "another dntrace is instrumenting it");
	}
	c->memory = probes_memory_map(c->fd);
	if (!c->memory && errno == EPROTO)
		return error_remedy(
			error_with(STATUS_TRACING,
				   "it has the profiler library of another release of dntrace"),
			"use that release, or restart the process");
	return c->memory ? NULL : error_errno(errno, "cannot map the memory for the counters");
}

/* Punching a hole zeroes the pages, and gives them back. */
static void clear_results(struct control *c)
{
	size_t start = offsetof(struct probes_memory, processes);

	fallocate(c->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
		  (off_t)(sizeof(*c->memory) - start));
}

static void write_settings(struct control *c, const struct probe_settings *settings)
{
	char *at = c->memory->patterns;

	clear_results(c);
	c->memory->slower_than = settings->slower_than;
	for (size_t i = 0; i < settings->pattern_count; i++)
		at = stpcpy(at, settings->patterns[i]) + 1;
}

static void request(struct control *c, uint32_t number)
{
	c->memory->request = number;
	syscall(SYS_futex, &c->memory->request, FUTEX_WAKE, INT32_MAX);
}

struct error *control_open(struct control *c, const struct runtime *runtime,
			   const struct probe_settings *settings)
{
	pid_t pid = runtime->server.pid;

	c->has_attached = !control_is_present(pid);
	if (c->has_attached)
		TRY(library_attach(runtime));

	auto_free char *path = find_memory(pid);

	c->fd = path ? open_memory(path) : -1;
	if (c->fd < 0)
		return error_remedy(error_with(STATUS_TRACING,
					       "cannot open the library's memory in /proc/%d/fd",
					       pid),
				    "run dntrace as the process's user, or as root");
	TRY(lock_and_map(c));
	/* The library may still be reverting the probes of a dntrace that was killed. */
	request(c, (c->memory->request | 1) + 1);
	for (uint64_t deadline = clock_now() + RUNTIME_ANSWER_TIME; !control_is_answered(c);
	     poll(NULL, 0, POLL_INTERVAL_MS)) {
		if (clock_now() > deadline)
			return error_with(STATUS_TRACING,
					  "the library does not answer: the process is stopped, or "
					  "the dntrace that started it is still instrumenting it");
	}
	write_settings(c, settings);
	return NULL;
}

struct error *control_open_for_command(struct control *c, const struct probe_settings *settings)
{
	c->fd = probes_memory_create("dntrace-command");
	if (c->fd < 0)
		return error_errno(errno, "cannot create the memory for the counters");
	TRY(lock_and_map(c));
	write_settings(c, settings);
	control_request_probes(c);
	TRY(library_set_environment(&c->library_fd));

	auto_free char *path = xasprintf("/proc/%d/fd/%d", getpid(), c->fd);

	setenv(PROBES_MEMORY_VARIABLE, path, true);
	return NULL;
}

void control_request_probes(struct control *c)
{
	request(c, c->memory->request | 1);
}

void control_request_revert(struct control *c)
{
	request(c, (c->memory->request + 1) & ~1U);
}

bool control_is_answered(const struct control *c)
{
	return c->memory->answered == c->memory->request;
}

void control_close(struct control *c)
{
	if (c->memory && c->memory->request % 2 == 0 && control_is_answered(c))
		clear_results(c);
	if (c->memory)
		munmap(c->memory, sizeof(*c->memory));
	close_if_open(&c->fd);
	close_if_open(&c->library_fd);
}
