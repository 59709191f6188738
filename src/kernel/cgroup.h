/* cgroup.h - the members of a cgroup; the CPU quotas over a process, and their effect. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/proc.h"

struct throttling {
	uint64_t periods; /* in which the quota ran out */
	uint64_t ns;	  /* summed over CPUs */
};

struct cpu_limit {
	char *directory;
	uint64_t quota_ns, period_ns;
	struct throttling seen;
};

typedef VEC(struct cpu_limit) cpu_limit_list;

/*
 * Appends the quotas of the process's cgroup and of those above it, in cgroup v2 or v1. The caller
 * frees each one's `directory`.
 */
void cpu_limits_find(pid_t pid, cpu_limit_list *limits);
/* The cgroup's path below the mount point, such as "/system.slice/shop.service". */
const char *cpu_limit_name(const struct cpu_limit *limit);
/* The throttling since the last call. */
struct throttling cpu_limit_poll(struct cpu_limit *limit);

/*
 * `name` is a cgroup's directory, or its path as /proc/PID/cgroup has it. The caller frees `*ret`.
 */
struct error *cgroup_find(const char *name, char **ret);
/* Appends the processes in `directory` and in the cgroups below it. */
void cgroup_members(const char *directory, pid_list *out);
/* The short id of the process's container, or NULL. The caller frees it. */
char *cgroup_container_id(pid_t pid);
