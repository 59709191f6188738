#include "model/cgroup.h"

/* A process is limited by its own cgroup and by those above it, which are few. */
#define MAX_CGROUPS_PER_PROCESS 32

bool process_is_in_cgroup(const struct process *process, const struct cgroup *cgroup)
{
	vec_each(own, &process->cgroups) {
		if (*own == cgroup)
			return true;
	}
	return false;
}

/*
 * Finds or adds the cgroup at `path`, and makes `process` a member if the limits allow. Returns
 * NULL if the cgroup is new and there is no room for it.
 */
static struct cgroup *join_cgroup(struct model *model, struct process *process, const char *path)
{
	/* The first release named no cgroup, so in its traces each process has one of its own. */
	auto_free char *key = xasprintf("%u %s", *path ? 0 : process->index + 1, path);
	struct cgroup *cgroup = map_find(&model->cgroups, key, strlen(key));

	if (cgroup && process_is_in_cgroup(process, cgroup))
		return cgroup;
	if (process->cgroups.len >= MAX_CGROUPS_PER_PROCESS || model->bytes >= MODEL_LIMIT)
		return cgroup;
	if (!cgroup) {
		cgroup = map_intern_text(&model->cgroups, key, sizeof(*cgroup));
		cgroup->index = model->cgroup_count++;
		cgroup->path = strchr(map_key(cgroup), ' ') + 1;
		model->bytes += sizeof(*cgroup) + map_key_len(cgroup);
	}
	cgroup->members++;
	vec_push(&process->cgroups, cgroup);
	return cgroup;
}

void cgroups_add(struct model *model, struct process *process, const struct record *record)
{
	auto_free char *path = record_text(record, "Cgroup");
	struct cgroup *cgroup = join_cgroup(model, process, path);

	if (!cgroup)
		return;
	cgroup->quota_ns = record_number(record, "QuotaNs");
	cgroup->period_ns = record_number(record, "PeriodNs");
	if (record->schema->builtin == BUILTIN_THROTTLED && model->listener.throttled)
		model->listener.throttled(
			model->listener.context,
			&(struct throttling_report){ .cgroup = cgroup,
						     .time = record->time,
						     .periods = record_number(record, "Periods"),
						     .ns = record_number(record, "ThrottledNs") });
}

void cgroups_leave(struct model *model, struct process *process)
{
	vec_each(cgroup, &process->cgroups) {
		if (--(*cgroup)->members)
			continue;
		model->bytes -= sizeof(**cgroup) + map_key_len(*cgroup);
		map_remove(&model->cgroups, *cgroup);
	}
	vec_free(&process->cgroups);
}
