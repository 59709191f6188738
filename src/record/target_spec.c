#include "record/target_spec.h"

#include "base/text.h"

struct error *scope_add_process(struct scope *scope, pid_t pid)
{
	scope->kind = SCOPE_PROCESSES;
	vec_each(target, &scope->targets) {
		if (target->pid == pid)
			return NULL;
	}
	vec_push(&scope->targets, (struct target){ 0 });
	return target_open(pid, vec_last(&scope->targets));
}

struct error *scope_open_port(struct scope *scope, const char *text)
{
	scope->kind = SCOPE_PROCESSES;
	vec_push(&scope->targets, (struct target){ .exit_fd = -1 });
	return port_open(&scope->port, text, &scope->targets.at->runtime);
}

struct error *scope_await_port(struct scope *scope, int stop_fd)
{
	struct target *target = scope->targets.at;

	TRY(port_await(&scope->port, stop_fd, &target->runtime));
	struct runtime runtime = target->runtime;
	struct error *err = runtime.server.pid ? target_open(runtime.server.pid, target) : NULL;
	if (!runtime.server.pid)
		*target = (struct target){ runtime.inner_pid ?: 1,
					   xstrdup(text_basename(scope->port.path)), -1,
					   .foreign = true };
	target->runtime = runtime;
	target->has_runtime = true;
	return err;
}

struct target *scope_sole_target(const struct scope *scope)
{
	return scope->targets.len == 1 ? scope->targets.at : NULL;
}

bool scope_is_open(const struct scope *scope)
{
	return scope->kind != SCOPE_PROCESSES && !scope->without_kernel &&
	       (scope->kind == SCOPE_COMMAND || !scope->only_runtimes);
}

void scope_deinit(struct scope *scope)
{
	vec_each(target, &scope->targets)
		target_close(target);
	vec_free(&scope->targets);
	launch_cancel(&scope->launch);
	port_close(&scope->port);
	free(scope->cgroup);
}
