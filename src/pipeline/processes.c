/* What the pipeline keeps for each process, from its arrival until its last record has left. */
#include "pipeline/state.h"

#define MAX_THREAD_IDS 200000
/* How far back a record that comes late can still be named. */
#define MEMORY (2 * SECOND)

struct process *pipeline_process(struct pipeline *p, uint32_t pid)
{
	if (p->last_used && (uint32_t)p->last_used->pid == pid)
		return p->last_used;
	struct process **slot = map_find_id(&p->by_pid, pid);
	return slot ? p->last_used = *slot : NULL;
}

void process_describe(struct process *process, uint64_t time, const char *name)
{
	auto_free char *command_line = proc_command_line(process->proc_pid, ' ');

	replace_string(&process->name, name ?: "");
	replace_string(&process->command_line, command_line ?: "");
	pipeline_hold_builtin(process->pipeline, BUILTIN_PROCESS, time, process, 0,
			      VALUES(TEXT(process->name), TEXT(process->command_line)));
}

static void describe_running(struct process *process, uint64_t time)
{
	struct pipeline *p = process->pipeline;
	auto_free char *name = proc_thread_name(process->proc_pid, process->proc_pid);
	auto_vec pid_list tids = { 0 };

	process_describe(process, time, name);
	proc_threads(process->proc_pid, &tids);
	vec_each(tid, &tids) {
		auto_free char *thread_name = proc_thread_name(process->pid, *tid);
		if (thread_name)
			pipeline_hold_builtin(p, BUILTIN_THREAD_NAME, time, process, *tid,
					      VALUES(TEXT(thread_name)));
	}
	/* A process that joins later has shown up by running. */
	if (p->config.thread_states && time == p->config.info.start)
		process_note_waiting_threads(process);
}

static void describe_forked(struct process *process, const struct process *parent, uint64_t time)
{
	replace_string(&process->name, parent->name);
	replace_string(&process->command_line, parent->command_line);
	pipeline_hold_builtin(process->pipeline, BUILTIN_PROCESS, time, process, 0,
			      VALUES(TEXT(process->name), TEXT(process->command_line)));
	pipeline_hold_builtin(process->pipeline, BUILTIN_THREAD_NAME, time, process, process->pid,
			      VALUES(TEXT(process->name)));
}

void pipeline_add_process(struct pipeline *p, const struct process_message *about)
{
	const struct process *parent = about->parent ? pipeline_process(p, about->parent) : NULL;
	struct process *process = map_intern_id(&p->processes, about->serial, sizeof(*process));
	uint64_t time = MAX(about->time ?: p->tick, p->config.info.start);

	*process = (struct process){ p, about->pid, about->foreign ? 0 : about->pid, about->serial,
				     .names_end = NEVER };
	*(struct process **)map_intern_id(&p->by_pid, about->pid, sizeof(process)) = process;
	p->last_used = process;
	process->space = parent ? address_space_fork(parent->space, process->pid) :
				  address_space_new(&p->images, process->proc_pid);
	process->unwinder = unwinder_new(&p->images, process->space);
	if (!p->config.has_kernel)
		address_space_may_miss_images(process->space);
	if (p->config.single_process)
		cpu_limits_open(&process->cpu_limits, process->proc_pid);
	if (parent)
		describe_forked(process, parent, time);
	else
		describe_running(process, time);
}

void process_learn_thread(struct process *process, pid_t tid)
{
	long inner = process->has_inner_ids ? proc_status_number(process->pid, tid, "NSpid") : -1;

	if (inner <= 0)
		return;
	if (map_count(&process->outer_ids) >= MAX_THREAD_IDS)
		map_remove(&process->outer_ids, map_first(&process->outer_ids));
	*(pid_t *)map_intern_id(&process->outer_ids, inner, sizeof(tid)) = tid;
}

static void learn_threads(struct process *process)
{
	auto_vec pid_list tids = { 0 };

	process->ids_read_at = process->pipeline->tick;
	proc_threads(process->pid, &tids);
	vec_each(tid, &tids)
		process_learn_thread(process, *tid);
}

uint32_t process_outer_tid(struct process *process, uint32_t inner)
{
	if (!process->has_inner_ids || !inner)
		return inner;
	if (!map_find_id(&process->outer_ids, inner) &&
	    process->ids_read_at != process->pipeline->tick)
		learn_threads(process);
	const pid_t *outer = map_find_id(&process->outer_ids, inner);
	return outer ? *outer : 0;
}

void process_attach(struct process *process, const struct process_message *about)
{
	struct pipeline *p = process->pipeline;
	pid_t pid = process->proc_pid;
	long inner = proc_status_number(pid, pid, "NSpid");

	if (!process->attached_at)
		vec_push(&p->runtimes, process);
	if (!process->attached_at && !p->config.single_process)
		cpu_limits_open(&process->cpu_limits, pid);
	process->attached_at = about->time;
	process->clock_offset = pid ? proc_clock_offset(pid) : 0;
	process->has_inner_ids |=
		pid && ((inner > 0 && inner != pid) || !proc_shares_namespace(pid, "pid"));
	if (process->has_inner_ids)
		learn_threads(process);
	if (!p->config.has_kernel) {
		auto_free char *name = proc_thread_name(pid, pid);
		if (name && strcmp(name, process->name) != 0)
			process_describe(process, about->time, name);
	}
	process->awaits_rundown = about->with_rundown;
	process->names_end = about->with_rundown || about->from_birth ? NEVER : 0;
	address_space_await_rundown(process->space, about->with_rundown);
	address_space_trust_names_until(process->space, about->from_birth ? NEVER : 0);
}

void process_free(struct process *process)
{
	struct pipeline *p = process->pipeline;
	struct process **latest = map_find_id(&p->by_pid, process->pid);

	if (latest && *latest == process)
		map_remove(&p->by_pid, latest);
	p->last_used = NULL;
	for (size_t i = p->runtimes.len; i--;) {
		if (p->runtimes.at[i] == process)
			p->runtimes.at[i] = p->runtimes.at[--p->runtimes.len];
	}
	for (enum session_role role = 0; role < SESSION_ROLES; role++)
		nettrace_reader_free(process->streams[role].reader);
	process_forget_threads(process, NEVER);
	process_forget_waiters(process);
	cpu_limits_close(&process->cpu_limits);
	map_clear(&process->outer_ids);
	map_clear(&process->named_threads);
	user_event_decoder_deinit(&process->user_events);
	unwinder_free(process->unwinder);
	address_space_free(process->space);
	free(process->name);
	free(process->command_line);
	map_remove(&p->processes, process);
}

void pipeline_tidy(struct pipeline *p)
{
	uint64_t horizon = p->released - MIN(p->released, MEMORY);

	p->tidied_at = p->tick;
	map_each(struct process, process, &p->processes) {
		address_space_advance(process->space, horizon);
		process_forget_threads(process, horizon);
		if (process->forgotten && !process->pending)
			process_free(process);
	}
	images_trim(&p->images);
}
