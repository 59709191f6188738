#include "diagnostics/priority.h"

#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/proc.h"

/* A higher priority would starve the threads that share its CPU. */
#define RAISED (-8)

/* The threads of sessions have the server's name, and are younger. */
static pid_t find_server_thread(pid_t pid)
{
	auto_vec pid_list tids = { 0 };

	proc_threads(pid, &tids);
	vec_each(tid, &tids) {
		auto_free char *name = proc_thread_name(pid, *tid);

		if (name && strcmp(name, ".NET EventPipe") == 0)
			return *tid;
	}
	return 0;
}

struct raised_priority priority_raise(pid_t pid)
{
	pid_t tid = find_server_thread(pid);

	if (!tid || sched_getscheduler(tid) != SCHED_OTHER)
		return (struct raised_priority){ 0 };

	struct raised_priority raised = { pid, tid, getpriority(PRIO_PROCESS, tid) };

	if (raised.niceness <= RAISED || setpriority(PRIO_PROCESS, tid, RAISED) < 0)
		return (struct raised_priority){ 0 };
	/* If we are killed now, no thread that this one starts later inherits the priority. */
	sched_setscheduler(tid, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){ 0 });
	return raised;
}

void priority_restore(struct raised_priority *raised)
{
	if (raised->tid && find_server_thread(raised->pid) == raised->tid) {
		setpriority(PRIO_PROCESS, raised->tid, raised->niceness);
		sched_setscheduler(raised->tid, SCHED_OTHER, &(struct sched_param){ 0 });
	}
	raised->tid = 0;
}
