#include "record/discovery_thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "kernel/cgroup.h"

#define FIRST_SCAN_WAIT (3 * SECOND)

static void scan(struct discovery_thread *thread)
{
	auto_vec pid_list candidates = { 0 };
	auto_vec pid_list found = { 0 };

	if (thread->spec->cgroup)
		cgroup_members(thread->spec->cgroup, &candidates);
	else
		proc_list(&candidates);
	discovery_scan(&thread->discovery, &candidates, &found);
	vec_each(pid, &found) {
		if (!target_spec_admits(thread->spec, *pid))
			continue;
		pthread_mutex_lock(&thread->lock);
		vec_push(&thread->found, *pid);
		pthread_mutex_unlock(&thread->lock);
	}
	if (found.len)
		eventfd_write(thread->changed_fd, 1);
}

static void *run(void *context)
{
	struct discovery_thread *thread = context;

	do {
		scan(thread);
		thread->has_scanned = true;
	} while (poll(&(struct pollfd){ thread->stop_fd, POLLIN, 0 }, 1,
		      (int)(discovery_interval(&thread->discovery) / MILLISECOND)) <= 0);
	return NULL;
}

struct error *discovery_thread_start(struct discovery_thread *thread,
				     const struct target_spec *spec, int changed_fd)
{
	*thread = (struct discovery_thread){ .spec = spec,
					     .changed_fd = changed_fd,
					     .stop_fd = eventfd(0, EFD_CLOEXEC),
					     .discovery.mark = spec->kind == TARGET_COMMAND ?
								       spec->launch.mark :
								       NULL,
					     .lock = PTHREAD_MUTEX_INITIALIZER };
	int errnum =
		thread->stop_fd < 0 ? errno : pthread_create(&thread->thread, NULL, run, thread);
	for (uint64_t end = clock_now() + FIRST_SCAN_WAIT;
	     !errnum && !thread->has_scanned && clock_now() < end;)
		poll(NULL, 0, 1);
	if (!errnum)
		return NULL;
	close_if_open(&thread->stop_fd);
	return error_errno(errnum, "cannot start a thread");
}

void discovery_thread_take(struct discovery_thread *thread, pid_list *out)
{
	if (!thread->spec)
		return;
	pthread_mutex_lock(&thread->lock);
	vec_each(pid, &thread->found)
		vec_push(out, *pid);
	thread->found.len = 0;
	pthread_mutex_unlock(&thread->lock);
}

void discovery_thread_stop(struct discovery_thread *thread)
{
	if (!thread->spec)
		return;
	if (thread->stop_fd >= 0) {
		thread->discovery.is_cancelled = true;
		eventfd_write(thread->stop_fd, 1);
		pthread_join(thread->thread, NULL);
		close(thread->stop_fd);
	}
	discovery_deinit(&thread->discovery);
	vec_free(&thread->found);
	thread->spec = NULL;
}
