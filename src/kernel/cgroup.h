/* cgroup.h - list a cgroup's processes; find the CPU quotas on a process, and their throttling. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/proc.h"

struct throttling {
	uint64_t periods; /* The number of periods in which the quota ran out. */
	uint64_t ns;	  /* The time throttled, summed over CPUs. */
};

struct cpu_limit {
	char *directory;
	uint64_t quota_ns, period_ns;
	struct throttling seen; /* The totals that cpu_limit_poll() last read. */
};

typedef VEC(struct cpu_limit) cpu_limit_list;

/*
 * Appends the quotas of the process's cgroup and of those above it, in cgroup v2 or v1. The caller
 * frees each one's `directory`.
 */
void cpu_limits_find(pid_t pid, cpu_limit_list *limits);
/* Returns the cgroup's path below the mount point, such as "/system.slice/shop.service". */
const char *cpu_limit_name(const struct cpu_limit *limit);
/* Calls `visit` for the process's cgroup that has this controller, and for each one above it. */
void cgroup_visit_upwards(pid_t pid, const char *controller,
			  void (*visit)(void *context, const char *directory), void *context);

/* Returns the throttling since the last call. */
struct throttling cpu_limit_poll(struct cpu_limit *limit);

/*
 * Finds a cgroup's absolute directory. `name` is a directory, or a path as /proc/PID/cgroup has it.
 * The caller frees `*ret`.
 */
struct error *cgroup_find(const char *name, char **ret);
/*
 * Returns the directory of the process's cgroup in the hierarchy that perf uses, or NULL. The
 * caller frees it.
 */
char *cgroup_for_perf(pid_t pid);
/* Appends the processes in `directory` and in the cgroups below it. */
void cgroup_members(const char *directory, pid_list *out);