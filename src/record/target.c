#include "record/target.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/proc.h"
#include "kernel/workload.h"
#include "record/diagnostics_switch.h"
#include "trace/builtin_events.h"

/* How long a process may take to load the runtime, and the runtime to open its socket. */
#define LOAD_TIME (500 * MILLISECOND)
#define START_TIME (5 * SECOND)

bool target_has_ended(const struct target *target)
{
	if (target->exit_fd >= 0)
		return poll(&(struct pollfd){ target->exit_fd, POLLIN, 0 }, 1, 0) > 0;
	return !target->foreign && proc_has_ended(target->pid);
}

/*
 * Returns true if the runtime may only be too young to have a socket, as in `dotnet App.dll &
 * dntrace collect-linux -p $!`.
 */
static bool may_be_starting(const struct target *target, const struct error *err, uint64_t since)
{
	uint64_t age = clock_now() - since;

	return err && err->errnum == ENOENT && age < START_TIME && !target_has_ended(target) &&
	       !diagnostics_are_off(target->pid) &&
	       (age < LOAD_TIME || runtime_is_loaded(target->pid));
}

static struct error *explain_unreachable(const struct target *target, struct error *err)
{
	if (target_has_ended(target)) {
		error_free(err);
		return error_with(STATUS_ARGUMENT, "there is no process %d", target->pid);
	}
	if (err->errnum == EACCES || err->errnum == EPERM)
		error_remedy(err, "run dntrace as root, or as the user who owns the process");
	else
		error_status(err, STATUS_TRACING);
	if (err->errnum == ETIMEDOUT)
		error_remedy(err, "it may be frozen or starved of CPU, or another tool may be "
				  "holding its diagnostics socket");
	return error_wrap(err, "cannot reach the runtime of process %d (%s)", target->pid,
			  target->name);
}

struct error *target_find_runtime(struct target *target, bool is_starting,
				  const _Atomic uint64_t *give_up_at)
{
	uint64_t since = clock_now();
	struct proc_stat stat;
	struct error *err;

	if (!is_starting && proc_stat(target->pid, &stat))
		since -= MIN(since, proc_age(&stat));
	for (bool has_started = false;
	     err = runtime_open(target->pid, give_up_at, &target->runtime),
		  !has_started && may_be_starting(target, err, since) &&
			  !(give_up_at && *give_up_at);) {
		/* A runtime opens its socket early, so after its start one more try is enough. */
		has_started = runtime_is_loaded(target->pid) &&
			      runtime_stage(target->pid) == RUNTIME_STARTED;
		runtime_close(&target->runtime);
		error_free(err);
		poll(NULL, 0, 10);
	}
	target->has_runtime = !err;
	if (!err && !*target->runtime.entry_assembly) {
		free(target->runtime.entry_assembly);
		target->runtime.entry_assembly = runtime_program_name(target->pid);
	}
	if (!err)
		return NULL;
	if (err->errnum != ENOENT || target_has_ended(target))
		return explain_unreachable(target, err);
	error_free(err);
	target->is_dotnet = runtime_is_loaded(target->pid);
	if (!target->is_dotnet)
		target->why_no_runtime = "is not a .NET process";
	else if (diagnostics_are_off(target->pid))
		target->why_no_runtime = DIAGNOSTICS_ARE_OFF;
	else if (runtime_has_socket(target->pid))
		target->why_no_runtime = "runs .NET, but has no diagnostics socket in its TMPDIR, "
					 "only a dead one such as an exec leaves";
	else
		target->why_no_runtime = "runs .NET, but has no diagnostics socket in its TMPDIR";
	return NULL;
}

struct error *target_open(pid_t pid, struct target *ret)
{
	long leader = proc_status_number(pid, pid, "Tgid");

	*ret = (struct target){ .pid = pid,
				.name = proc_thread_name(pid, pid),
				.exit_fd = (int)syscall(SYS_pidfd_open, pid, 0),
				.runtime.server.socket = -1 };
	if (leader > 0 && leader != pid)
		return error_remedy(
			error_with(STATUS_ARGUMENT, "%d is a thread, not a process", pid),
			"record its process with -p %ld", leader);
	if (!ret->name || target_has_ended(ret))
		return error_with(STATUS_ARGUMENT, "there is no process %d", pid);
	return NULL;
}

void target_close(struct target *target)
{
	runtime_close(&target->runtime);
	close_if_open(&target->exit_fd);
	free(target->name);
	target->name = NULL;
}

struct record target_runtime_record(const struct target *target, const char *transport,
				    uint64_t time, struct buf *payload)
{
	const struct runtime *runtime = &target->runtime;
	auto_free char *service = runtime_service_name(runtime->server.pid);
	auto_workload struct workload w = workload_of(runtime->server.pid);
	auto_free char *id = xstrndup(w.container_id ?: "", SHORT_ID_LENGTH);

	return builtin_record(BUILTIN_RUNTIME, time, target->pid, 0, payload,
			      VALUES(TEXT(runtime->version), TEXT(runtime->entry_assembly),
				     TEXT(transport), TEXT(service), TEXT(id), TEXT(w.container),
				     TEXT(w.pod), TEXT(w.namespace)));
}
