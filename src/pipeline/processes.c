#include "pipeline/processes.h"

#include "base/log.h"
#include "pipeline/cpu_time.h"
#include "pipeline/thread_ids.h"
#include "pipeline/throttling.h"

struct pipeline_process *processes_find(struct pipeline *p, uint32_t pid)
{
	if (p->last_used && (uint32_t)p->last_used->pid == pid)
		return p->last_used;
	struct pipeline_process **slot = map_find_id(&p->by_pid, pid);
	return slot ? p->last_used = *slot : NULL;
}

void processes_describe(struct pipeline_process *process, uint64_t time, const char *name)
{
	auto_free char *command_line = proc_command_line(process->proc_pid, ' ');

	replace_string(&process->name, name ?: "");
	replace_string(&process->command_line, command_line ?: "");
	reorder_add_builtin(process->pipeline, BUILTIN_PROCESS, time, process, 0,
			    VALUES(TEXT(process->name), TEXT(process->command_line)));
}

static void describe_running(struct pipeline_process *process, uint64_t time)
{
	struct pipeline *p = process->pipeline;
	auto_free char *name = proc_thread_name(process->proc_pid, process->proc_pid);
	auto_vec pid_list tids = { 0 };

	processes_describe(process, time, name);
	proc_threads(process->proc_pid, &tids);
	vec_each(tid, &tids) {
		auto_free char *thread_name = proc_thread_name(process->pid, *tid);
		if (thread_name)
			reorder_add_builtin(p, BUILTIN_THREAD_NAME, time, process, *tid,
					    VALUES(TEXT(thread_name)));
	}
}

static void describe_forked(struct pipeline_process *process, const struct pipeline_process *parent,
			    uint64_t time)
{
	replace_string(&process->name, parent->name);
	replace_string(&process->command_line, parent->command_line);
	reorder_add_builtin(process->pipeline, BUILTIN_PROCESS, time, process, 0,
			    VALUES(TEXT(process->name), TEXT(process->command_line)));
	reorder_add_builtin(process->pipeline, BUILTIN_THREAD_NAME, time, process, process->pid,
			    VALUES(TEXT(process->name)));
}

struct pipeline_process *processes_add(struct pipeline *p, const struct process_message *info)
{
	const struct pipeline_process *parent =
		info->parent ? processes_find(p, info->parent) : NULL;
	struct pipeline_process *process =
		map_intern_id(&p->processes, info->serial, sizeof(*process));
	uint64_t time = MAX(info->time ?: p->tick, p->params.info.start);

	*process = (struct pipeline_process){ .pipeline = p,
					      .pid = info->pid,
					      .proc_pid = info->foreign ? 0 : info->pid,
					      .serial = info->serial,
					      .added_at = time,
					      .was_forked = parent,
					      .names_end = NEVER };
	*(struct pipeline_process **)map_intern_id(&p->by_pid, info->pid, sizeof(process)) =
		process;
	p->last_used = process;
	cpu_time_watch(process);
	process->space = parent ? address_space_fork(parent->space, process->pid) :
				  address_space_new(&p->images, process->proc_pid);
	process->unwinder = unwinder_new(&p->images, process->space);
	if (!p->params.has_kernel)
		address_space_may_miss_images(process->space);
	if (parent)
		describe_forked(process, parent, time);
	else
		describe_running(process, time);
	log_debug(DEBUG_PIPELINE, "process %d (%s) is added", process->pid, process->name);
	if (p->params.single_process)
		throttling_watch(process, time);
	return process;
}

void processes_attach(struct pipeline_process *process, const struct process_message *info)
{
	struct pipeline *p = process->pipeline;
	pid_t pid = process->proc_pid;
	long inner = proc_status_number(pid, pid, "NSpid");

	if (!process->attached_at)
		vec_push(&p->runtimes, process);
	if (!process->attached_at && !p->params.single_process)
		throttling_watch(process, info->time);
	process->attached_at = info->time;
	process->clock_offset = pid ? proc_clock_offset(pid) : 0;
	process->has_inner_ids |=
		pid && ((inner > 0 && inner != pid) || !proc_shares_namespace(pid, "pid"));
	if (process->has_inner_ids)
		thread_ids_learn_all(process);
	if (!p->params.has_kernel) {
		auto_free char *name = proc_thread_name(pid, pid);
		if (name && strcmp(name, process->name) != 0)
			processes_describe(process, info->time, name);
	}
	process->awaits_rundown = info->with_rundown;
	process->names_end = info->with_rundown || info->from_birth ? NEVER : 0;
	address_space_await_rundown(process->space, info->with_rundown);
	address_space_trust_names_until(process->space, info->from_birth ? NEVER : 0);
}

void processes_remove(struct pipeline_process *process)
{
	struct pipeline *p = process->pipeline;
	struct pipeline_process **latest = map_find_id(&p->by_pid, process->pid);

	if (latest && *latest == process)
		map_remove(&p->by_pid, latest);
	p->last_used = NULL;
	for (size_t i = p->runtimes.len; i--;) {
		if (p->runtimes.at[i] == process)
			p->runtimes.at[i] = p->runtimes.at[--p->runtimes.len];
	}
	map_clear(&process->outer_ids);
	map_clear(&process->scanned_threads);
	exception_estimates_deinit(&process->exceptions);
	user_event_decoder_deinit(&process->user_events);
	unwinder_free(process->unwinder);
	address_space_free(process->space);
	free(process->name);
	free(process->command_line);
	map_remove(&p->processes, process);
}
