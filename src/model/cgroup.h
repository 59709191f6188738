/* cgroup.h - the cgroups whose CPU quotas apply to the processes, and what those held back. */
#pragma once

#include "model/entities.h"

/* Takes a Cgroup or a Throttled record of `process`. */
void cgroups_add(struct model *model, struct process *process, const struct record *record);
/* Call this before `process` is freed. A cgroup goes with its last member. */
void cgroups_leave(struct model *model, struct process *process);
bool process_is_in_cgroup(const struct process *process, const struct cgroup *cgroup);
