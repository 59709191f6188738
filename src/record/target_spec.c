#include "record/target_spec.h"

#include <fnmatch.h>

#include "base/text.h"
#include "kernel/workload.h"

struct error *target_spec_add_process(struct target_spec *spec, pid_t pid)
{
	spec->kind = TARGET_PROCESSES;
	vec_each(target, &spec->targets) {
		if (target->pid == pid)
			return NULL;
	}
	vec_push(&spec->targets, (struct target){ 0 });
	return target_open(pid, vec_last(&spec->targets));
}

struct error *target_spec_open_port(struct target_spec *spec, const char *text)
{
	spec->kind = TARGET_PROCESSES;
	vec_push(&spec->targets, (struct target){ .exit_fd = -1 });
	return port_open(&spec->port, text, &spec->targets.at->runtime);
}

struct error *target_spec_await_port(struct target_spec *spec, int stop_fd)
{
	struct target *target = spec->targets.at;

	TRY(port_await(&spec->port, stop_fd, &target->runtime));
	struct runtime runtime = target->runtime;
	struct error *err = runtime.server.pid ? target_open(runtime.server.pid, target) : NULL;
	if (!runtime.server.pid)
		*target = (struct target){ .pid = runtime.inner_pid ?: 1,
					   .name = xstrdup(text_basename(spec->port.path)),
					   .exit_fd = -1,
					   .foreign = true };
	target->runtime = runtime;
	target->has_runtime = true;
	return err;
}

struct target *target_spec_sole_target(const struct target_spec *spec)
{
	return spec->targets.len == 1 ? spec->targets.at : NULL;
}

bool target_spec_is_open(const struct target_spec *spec)
{
	return spec->kind != TARGET_PROCESSES && !spec->without_kernel &&
	       (spec->kind == TARGET_COMMAND || !spec->only_runtimes);
}

static bool is_listed(const char *patterns, const char *name)
{
	auto_free char *copy = xstrdup(patterns ?: "");

	for (char *rest = copy, *pattern; name && (pattern = text_next_item(&rest, ","));) {
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

bool target_spec_admits(const struct target_spec *spec, pid_t pid)
{
	if (!spec->namespaces && !spec->excluded_namespaces)
		return true;
	auto_workload struct workload w = workload_of(pid);
	/* A pod whose namespace cannot be found might be in one that is to be left. */
	return (!spec->namespaces || is_listed(spec->namespaces, w.namespace)) &&
	       !is_listed(spec->excluded_namespaces, w.namespace) && (w.namespace || !w.pod_uid);
}

void target_spec_deinit(struct target_spec *spec)
{
	vec_each(target, &spec->targets)
		target_close(target);
	vec_free(&spec->targets);
	launch_cancel(&spec->launch);
	port_close(&spec->port);
	free(spec->cgroup);
}
