/* workload_search.h - find the processes of a container, a pod or a systemd unit by its name. */
#pragma once

#include "base/error.h"
#include "base/proc.h"

enum workload_kind { WORKLOAD_CONTAINER, WORKLOAD_POD, WORKLOAD_UNIT, WORKLOAD_KINDS };

/* Each name that is not NULL has to match. It may be the start of an id. */
struct workload_query {
	const char *names[WORKLOAD_KINDS];
};

/* Returns "container", "pod" or "unit". */
const char *workload_kind_name(enum workload_kind kind);

/*
 * Appends the processes of the one workload that matches. Sets
 * `*cgroup` to the directory that holds just those, or to NULL. The caller frees that.
 */
struct error *workload_find(const struct workload_query *query, pid_list *out, char **cgroup);
