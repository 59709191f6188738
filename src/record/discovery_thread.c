#include "record/discovery_thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "kernel/cgroup.h"

static void look(struct lookout *l)
{
	auto_vec pid_list candidates = { 0 };
	auto_vec pid_list found = { 0 };

	if (l->scope->cgroup)
		cgroup_members(l->scope->cgroup, &candidates);
	else
		proc_list(&candidates);
	scout_look(&l->scout, &candidates, &found);
	pthread_mutex_lock(&l->lock);
	vec_each(pid, &found)
		vec_push(&l->found, *pid);
	pthread_mutex_unlock(&l->lock);
	if (found.len)
		eventfd_write(l->changed_fd, 1);
}

static void *run(void *context)
{
	struct lookout *l = context;

	while (poll(&(struct pollfd){ l->stop_fd, POLLIN, 0 }, 1,
		    (int)(scout_interval(&l->scout) / MILLISECOND)) <= 0)
		look(l);
	return NULL;
}

struct error *lookout_start(struct lookout *l, const struct scope *scope, int changed_fd)
{
	*l = (struct lookout){ scope, changed_fd, eventfd(0, EFD_CLOEXEC),
			       .scout.mark =
				       scope->kind == SCOPE_COMMAND ? scope->launch.mark : NULL,
			       .lock = PTHREAD_MUTEX_INITIALIZER };
	int errnum = l->stop_fd < 0 ? errno : 0;
	if (!errnum) {
		look(l);
		errnum = pthread_create(&l->thread, NULL, run, l);
	}
	if (!errnum)
		return NULL;
	close_if_open(&l->stop_fd);
	return error_errno(errnum, "cannot start a thread");
}

void lookout_take(struct lookout *l, pid_list *out)
{
	if (!l->scope)
		return;
	pthread_mutex_lock(&l->lock);
	vec_each(pid, &l->found)
		vec_push(out, *pid);
	l->found.len = 0;
	pthread_mutex_unlock(&l->lock);
}

void lookout_stop(struct lookout *l)
{
	if (!l->scope)
		return;
	if (l->stop_fd >= 0) {
		eventfd_write(l->stop_fd, 1);
		pthread_join(l->thread, NULL);
		close(l->stop_fd);
	}
	scout_deinit(&l->scout);
	vec_free(&l->found);
	l->scope = NULL;
}
