#include "pipeline/throttling.h"

#include "kernel/cgroup.h"

struct watched_cgroup {
	struct cpu_limit limit;
	VEC(struct pipeline_process *) processes;
};

void throttling_watch(struct pipeline_process *process, uint64_t time)
{
	struct pipeline *p = process->pipeline;
	auto_vec cpu_limit_list limits = { 0 };

	cpu_limits_find(process->proc_pid, &limits);
	vec_each(limit, &limits) {
		struct watched_cgroup *cgroup =
			map_intern_text(&p->cgroups, limit->directory, sizeof(*cgroup));
		reorder_add_builtin(p, BUILTIN_CGROUP, time, process, 0,
				    VALUES(TEXT(cpu_limit_name(limit)), NUMBER(limit->quota_ns),
					   NUMBER(limit->period_ns)));
		if (cgroup->processes.len)
			free(limit->directory);
		else
			cgroup->limit = *limit;
		vec_push(&cgroup->processes, process);
	}
}

/* Each record names the cgroup's newest process, which is the least likely to have ended. */
void throttling_poll(struct pipeline *p, uint64_t time)
{
	p->limits_read_at = time;
	map_each(struct watched_cgroup, cgroup, &p->cgroups) {
		const struct cpu_limit *limit = &cgroup->limit;
		struct throttling more = cpu_limit_poll(&cgroup->limit);
		if (more.periods || more.ns)
			reorder_add_builtin(
				p, BUILTIN_THROTTLED, time, *vec_last(&cgroup->processes), 0,
				VALUES(NUMBER(more.periods), NUMBER(more.ns),
				       NUMBER(limit->quota_ns), NUMBER(limit->period_ns),
				       TEXT(cpu_limit_name(limit))));
	}
}

void throttling_forget(struct pipeline_process *process)
{
	struct map *cgroups = &process->pipeline->cgroups;

	map_each(struct watched_cgroup, cgroup, cgroups) {
		size_t kept = 0;
		vec_each(entry, &cgroup->processes) {
			if (*entry != process)
				cgroup->processes.at[kept++] = *entry;
		}
		cgroup->processes.len = kept;
		if (kept)
			continue;
		free(cgroup->limit.directory);
		vec_free(&cgroup->processes);
		map_remove(cgroups, cgroup);
	}
}
