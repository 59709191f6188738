#include "record/target.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/proc.h"

/* How long a process may take to load the runtime, and the runtime to open its socket. */
#define LOAD_TIME (500 * MILLISECOND)
#define START_TIME (5 * SECOND)

bool target_has_ended(const struct target *target)
{
	struct proc_stat stat;

	if (target->exit_fd >= 0)
		return poll(&(struct pollfd){ target->exit_fd, POLLIN, 0 }, 1, 0) > 0;
	return !proc_stat(target->pid, &stat) || stat.state == 'Z';
}

static bool diagnostics_are_off(pid_t pid)
{
	static const char *const switches[] = { "DOTNET_EnableDiagnostics",
						"DOTNET_EnableDiagnostics_IPC",
						"COMPlus_EnableDiagnostics" };

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		auto_free char *value = proc_variable(pid, switches[i]);
		if (value && strcmp(value, "0") == 0)
			return true;
	}
	return false;
}

static bool is_younger_than(const struct target *target, uint64_t age)
{
	struct proc_stat stat;
	return !target_has_ended(target) && proc_stat(target->pid, &stat) && proc_age(&stat) < age;
}

/*
 * As in `dotnet App.dll & dntrace collect-linux -p $!`. A starting runtime has no socket at first,
 * and then no entry assembly yet.
 */
static bool may_be_starting(const struct target *target, const struct error *err)
{
	if (!err)
		return !*target->runtime.entry_assembly && is_younger_than(target, LOAD_TIME);
	return err->errnum == ENOENT && !diagnostics_are_off(target->pid) &&
	       is_younger_than(target, runtime_is_loaded(target->pid) ? START_TIME : LOAD_TIME);
}

static struct error *find_runtime(struct target *target)
{
	struct error *err;

	while (err = runtime_open(target->pid, &target->runtime), may_be_starting(target, err)) {
		runtime_close(&target->runtime);
		error_free(err);
		poll(NULL, 0, 10);
	}
	target->has_runtime = !err;
	if (!err || err->errnum != ENOENT)
		return err;
	error_free(err);
	if (!runtime_is_loaded(target->pid))
		target->why_no_runtime = "is not a .NET process";
	else if (diagnostics_are_off(target->pid))
		target->why_no_runtime =
			"runs .NET with diagnostics turned off (DOTNET_EnableDiagnostics=0)";
	else
		target->why_no_runtime = "runs .NET, but has no diagnostics socket in its TMPDIR";
	return NULL;
}

struct error *target_open(pid_t pid, struct target *ret)
{
	long leader = proc_status_number(pid, pid, "Tgid");

	*ret = (struct target){ .pid = pid,
				.exit_fd = (int)syscall(SYS_pidfd_open, pid, 0),
				.runtime.server.socket = -1 };
	if (leader > 0 && leader != pid)
		return error_remedy(
			error_with(STATUS_ARGUMENT, "%d is a thread, not a process", pid),
			"record its process with -p %ld", leader);
	struct error *err = NULL;
	if (!target_has_ended(ret)) {
		TRY(perf_check_access(pid, &ret->access));
		err = find_runtime(ret);
	}
	ret->name = proc_thread_name(pid, pid);
	if (!ret->name || target_has_ended(ret)) {
		error_free(err);
		return error_with(STATUS_ARGUMENT, "there is no process %d", pid);
	}
	if (!err)
		return NULL;
	if (err->errnum == EACCES || err->errnum == EPERM)
		error_remedy(err, "run dntrace as root, or as the user who owns the process");
	else
		error_status(err, STATUS_TRACING);
	if (err->errnum == ETIMEDOUT)
		error_remedy(err, "it may be frozen or starved of CPU, or another tool may be "
				  "holding its diagnostics socket");
	return error_wrap(err, "cannot record process %d (%s)", pid, ret->name);
}

void target_close(struct target *target)
{
	runtime_close(&target->runtime);
	close_if_open(&target->exit_fd);
	free(target->name);
	target->name = NULL;
}
