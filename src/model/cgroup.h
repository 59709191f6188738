/* cgroup.h - track the cgroups whose CPU quotas apply to the processes, and their throttling. */
#pragma once

#include "model/entities.h"

/* Applies a Cgroup or a Throttled record of `process`. */
void cgroups_add(struct model *model, struct process *process, const struct record *record);
/*
 * Removes `process` from its cgroups, and frees any that become empty. Call it before `process` is
 * freed.
 */
void cgroups_leave(struct model *model, struct process *process);
bool process_is_in_cgroup(const struct process *process, const struct cgroup *cgroup);
