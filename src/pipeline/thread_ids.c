#include "pipeline/thread_ids.h"

#define MAX_THREAD_IDS 200000

void thread_ids_learn(struct pipeline_process *process, pid_t tid)
{
	long inner = process->has_inner_ids ? proc_status_number(process->pid, tid, "NSpid") : -1;

	if (inner <= 0)
		return;
	if (map_count(&process->outer_ids) >= MAX_THREAD_IDS)
		map_remove(&process->outer_ids, map_first(&process->outer_ids));
	*(pid_t *)map_intern_id(&process->outer_ids, inner, sizeof(tid)) = tid;
}

void thread_ids_learn_all(struct pipeline_process *process)
{
	auto_vec pid_list tids = { 0 };

	process->ids_read_at = process->pipeline->tick;
	proc_threads(process->pid, &tids);
	vec_each(tid, &tids)
		thread_ids_learn(process, *tid);
}

uint32_t thread_ids_translate(struct pipeline_process *process, uint32_t inner)
{
	if (!process->has_inner_ids || !inner)
		return inner;
	if (!map_find_id(&process->outer_ids, inner) &&
	    process->ids_read_at != process->pipeline->tick)
		thread_ids_learn_all(process);
	const pid_t *outer = map_find_id(&process->outer_ids, inner);
	return outer ? *outer : 0;
}
