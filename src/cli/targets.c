#include "cli/targets.h"

#include <stdlib.h>

#include "base/output.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "kernel/workload_search.h"
#include "symbols/debug_info.h"

static bool names_a_workload(const struct arguments *arguments)
{
	return arguments_get(arguments, "container") || arguments_get(arguments, "pod") ||
	       arguments_get(arguments, "unit");
}

/* Finds the processes of --container, --pod or --unit. --pod can narrow the name of a container. */
static struct error *find_workload(const struct arguments *arguments, pid_list *out, char **cgroup)
{
	struct workload_query query = { 0 };

	for (enum workload_kind kind = 0; kind < WORKLOAD_KINDS; kind++)
		query.names[kind] = arguments_get(arguments, workload_kind_name(kind));
	if (arguments_get(arguments, "process-id"))
		return error_with(STATUS_ARGUMENT,
				  "-p does not go with --container, --pod or --unit");
	return workload_find(&query, out, cgroup);
}

/* Keeps the .NET processes, and of those the ones that -n names. Fails if none is left. */
static struct error *keep_runtimes(const struct arguments *arguments, pid_list *pids)
{
	const char *name = arguments_get(arguments, "name");
	size_t kept = 0;

	vec_each(pid, pids) {
		if ((runtime_has_socket(*pid) || runtime_is_loaded(*pid)) &&
		    (!name || runtime_has_name(*pid, name)))
			pids->at[kept++] = *pid;
	}
	pids->len = kept;
	return kept ? NULL :
		      error_with(STATUS_ARGUMENT, "no .NET process%s%s runs there",
				 name ? " named " : "", name ?: "");
}

static struct error *choose_in_workload(const struct arguments *arguments, pid_t *ret)
{
	auto_vec pid_list pids = { 0 };
	auto_vec struct buf list = { 0 };
	auto_free char *cgroup = NULL;

	TRY(find_workload(arguments, &pids, &cgroup));
	TRY(keep_runtimes(arguments, &pids));
	vec_each(pid, &pids)
		buf_printf(&list, "%s%d", list.len ? ", " : "", *ret = *pid);
	return pids.len == 1 ?
		       NULL :
		       error_remedy(error_with(STATUS_ARGUMENT, "%zu .NET processes run there: %s",
					       pids.len, buf_string(&list)),
				    "add -n NAME, or give -p instead");
}

/* Root records the workload's cgroup, with the processes that start later. Others get the .NET
 * processes that it has now. */
static struct error *add_workload(const struct arguments *arguments, struct target_spec *spec)
{
	auto_vec pid_list pids = { 0 };
	auto_free char *cgroup = NULL;

	TRY(find_workload(arguments, &pids, &cgroup));
	if (cgroup && !geteuid() && !spec->without_kernel && !arguments_get(arguments, "name")) {
		spec->kind = TARGET_CGROUP;
		spec->cgroup = xstrdup(cgroup);
		return NULL;
	}
	TRY(keep_runtimes(arguments, &pids));
	vec_each(pid, &pids)
		TRY(target_spec_add_process(spec, *pid));
	return NULL;
}

/* The name may also be the id of a container. */
static struct error *find_cgroup(const char *name, char **ret)
{
	auto_vec pid_list pids = { 0 };
	struct error *err = cgroup_find(name, ret);

	if (err)
		error_free(workload_find(
			&(struct workload_query){ .names[WORKLOAD_CONTAINER] = name }, &pids, ret));
	if (!*ret)
		return err;
	error_free(err);
	return NULL;
}

bool names_a_process(const struct arguments *arguments)
{
	return arguments_get(arguments, "process-id") || arguments_get(arguments, "name") ||
	       names_a_workload(arguments);
}

struct error *choose_process(const struct arguments *arguments, pid_t *ret)
{
	const char *name = arguments_get(arguments, "name");
	uint64_t pid = 0;
	int targets = 0;

	if (names_a_workload(arguments))
		return choose_in_workload(arguments, ret);
	TRY(arguments_number(arguments, "process-id", INT32_MAX, &pid));
	vec_each(option, &arguments->options)
		targets += strcmp(option->name, "name") == 0 ||
			   (pid && strcmp(option->name, "process-id") == 0);
	if (targets != 1)
		return error_remedy(error_with(STATUS_ARGUMENT, "%s",
					       targets ? "this works on one process at a time" :
							 "no process was given"),
				    "choose one with -p PID or -n NAME");
	*ret = (pid_t)pid;
	return name ? runtime_find_by_name(name, ret) : NULL;
}

struct error *open_runtime(const struct arguments *arguments, struct target *ret)
{
	pid_t pid = 0;

	*ret = (struct target){ .exit_fd = -1, .runtime.server.socket = -1 };
	TRY(choose_process(arguments, &pid));
	TRY(target_open(pid, ret));
	TRY(target_find_runtime(ret, false, NULL));
	return ret->has_runtime ?
		       NULL :
		       error_with(STATUS_TRACING, "process %d %s", pid, ret->why_no_runtime);
}

static struct error *add_processes(const struct arguments *arguments, struct target_spec *spec)
{
	vec_each(option, &arguments->options) {
		uint64_t number = 0;
		pid_t pid = 0;
		if (strcmp(option->name, "name") == 0)
			TRY(runtime_find_by_name(option->value, &pid));
		else if (strcmp(option->name, "process-id") != 0)
			continue;
		else if (!text_to_u64(option->value, 10, &number) || number > INT32_MAX)
			return error_new("--process-id needs a whole number, not '%s'",
					 option->value);
		/* As in dotnet-trace, a pid of 0 means that no process is given. */
		if (pid || number)
			TRY(target_spec_add_process(spec, pid ?: (pid_t)number));
	}
	return NULL;
}

struct error *choose_targets(const struct arguments *arguments, struct target_spec *spec)
{
	const char *cgroup = arguments_get(arguments, "cgroup"),
		   *port = arguments_get(arguments, "diagnostic-port") ?:
				   arguments_get(arguments, "dport"),
		   *output = arguments_get(arguments, "output");
	char **command = arguments->command;

	if (arguments->operands.len && (!command || arguments->operands.at[0] != *command))
		return error_remedy(
			error_new("unexpected argument '%s'", arguments->operands.at[0]),
			"a command to run comes after --");
	if (command && !*command)
		return error_new("no command follows --");
	if (!names_a_workload(arguments))
		TRY(add_processes(arguments, spec));
	if ((spec->targets.len > 0) + names_a_workload(arguments) + !!cgroup + !!port + !!command >
	    1)
		return error_with(
			STATUS_ARGUMENT,
			"processes, a cgroup, a diagnostic port and a command cannot be combined");
	if (arguments_get(arguments, "inlined-frames") && !command)
		return error_remedy(
			error_with(STATUS_ARGUMENT, "--inlined-frames needs a command to run"),
			"start the process with " INLINING_VARIABLE
			"=1, and its inlined frames are recorded without the option");
	if (names_a_workload(arguments))
		return add_workload(arguments, spec);
	if (port)
		return target_spec_open_port(spec, port);
	if (cgroup) {
		spec->kind = TARGET_CGROUP;
		return find_cgroup(cgroup, &spec->cgroup);
	}
	if (!command)
		return NULL;
	spec->kind = TARGET_COMMAND;
	if (arguments_get(arguments, "inlined-frames"))
		setenv(INLINING_VARIABLE, "1", true);
	return launch_prepare(&spec->launch, command, output && output_is_standard(output));
}
