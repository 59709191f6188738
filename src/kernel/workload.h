/*
 * workload.h - the container, pod and systemd unit that a process runs in.
 *
 * It asks no daemon and no API. The cgroup's path has the ids, and the names come from the files
 * that the kubelet and the container engines keep. docs/deploying.md lists those.
 */
#pragma once

#include "base/error.h"
#include "base/proc.h"

/* Each member is NULL where it does not apply, or is not known. */
struct workload {
	char *container_id; /* whole */
	char *container, *pod, *namespace, *pod_uid, *unit;
};

#define SHORT_ID_LENGTH 12
#define auto_workload __attribute__((cleanup(workload_deinit)))

struct workload workload_of(pid_t pid);

/* Sets the members that `path` tells of. It is a path as in /proc/PID/cgroup. */
void workload_read_cgroup(struct workload *workload, const char *path);

void workload_deinit(struct workload *workload);

/* Returns the name of this Kubernetes node. The caller frees it. */
char *workload_node(void);
