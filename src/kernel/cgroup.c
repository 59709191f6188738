#include "kernel/cgroup.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"

#define MOUNT "/sys/fs/cgroup"

struct throttling cpu_limit_poll(struct cpu_limit *limit)
{
	auto_free char *text = file_text("%s/cpu.stat", limit->directory);
	struct throttling before = limit->seen;

	for (char *rest = text, *line; (line = text_next_item(&rest, "\n"));) {
		const char *key = strsep(&line, " ");
		uint64_t value = strtoul(line ?: "", NULL, 10);
		if (strcmp(key, "nr_throttled") == 0)
			limit->seen.periods = MAX(value, before.periods);
		else if (strcmp(key, "throttled_usec") == 0)
			limit->seen.ns = MAX(value * 1000, before.ns);
		else if (strcmp(key, "throttled_time") == 0)
			limit->seen.ns = MAX(value, before.ns);
	}
	return (struct throttling){ limit->seen.periods - before.periods,
				    limit->seen.ns - before.ns };
}

/* Appends the cgroup's quota, if it has one. Without one, v2 says "max" and v1 says -1. */
static void add_if_limited(void *context, const char *directory)
{
	cpu_limit_list *limits = context;
	auto_free char *quota =
		file_text("%s/cpu.max", directory) ?: file_text("%s/cpu.cfs_quota_us", directory);
	auto_free char *period = file_text("%s/cpu.cfs_period_us", directory);
	char *rest = NULL;
	long microseconds = quota ? strtol(quota, &rest, 10) : 0;

	if (microseconds <= 0)
		return;
	vec_push(limits,
		 (struct cpu_limit){ .directory = xstrdup(directory),
				     .quota_ns = microseconds * 1000,
				     .period_ns = strtoul(period ?: rest, NULL, 10) * 1000 });
	cpu_limit_poll(vec_last(limits));
}

static bool is_cgroup(const char *directory)
{
	auto_free char *members = xasprintf("%s/cgroup.procs", directory);
	return access(members, F_OK) == 0;
}

static bool lists(char *controllers, const char *wanted)
{
	for (const char *name; (name = text_next_item(&controllers, ","));) {
		if (strcmp(name, wanted) == 0)
			return true;
	}
	return false;
}

/* A container has its own cgroup mounted, which is all that we can see of it from another
 * container. */
static void visit_own_mount(pid_t pid, const char *controller,
			    void (*visit)(void *context, const char *directory), void *context)
{
	auto_free char *v2 = xasprintf("/proc/%d/root" MOUNT, pid);
	auto_free char *v1 = xasprintf("%s/%s", v2, controller);
	struct statfs mount;

	if (statfs(v2, &mount) == 0 && mount.f_type == CGROUP2_SUPER_MAGIC)
		visit(context, v2);
	else if (statfs(v1, &mount) == 0 && mount.f_type == CGROUP_SUPER_MAGIC)
		visit(context, v1);
}

void cgroup_visit_upwards(pid_t pid, const char *controller,
			  void (*visit)(void *context, const char *directory), void *context)
{
	auto_free char *text = file_text("/proc/%d/cgroup", pid);
	bool is_visible = false;

	for (char *rest = text, *line; (line = text_next_item(&rest, "\n"));) {
		strsep(&line, ":");
		char *controllers = strsep(&line, ":");
		if (!line || strstr(line, "/..") ||
		    (*controllers && !lists(controllers, controller)))
			continue;
		auto_free char *path =
			xasprintf(MOUNT "%s%s%s", *controllers ? "/" : "",
				  *controllers ? controller : "", line[1] ? line : "");
		is_visible |= is_cgroup(path);
		for (; strlen(path) >= strlen(MOUNT); *strrchr(path, '/') = '\0')
			visit(context, path);
	}
	if (!is_visible)
		visit_own_mount(pid, controller, visit, context);
}

void cpu_limits_find(pid_t pid, cpu_limit_list *limits)
{
	cgroup_visit_upwards(pid, "cpu", add_if_limited, limits);
}

const char *cpu_limit_name(const struct cpu_limit *limit)
{
	if (!text_starts(limit->directory, MOUNT))
		return limit->directory;
	return limit->directory[strlen(MOUNT)] ? limit->directory + strlen(MOUNT) : "/";
}

struct error *cgroup_find(const char *name, char **ret)
{
	static const char *const bases[] = {
		"",
		MOUNT "/",
		MOUNT "/perf_event/",
		MOUNT "/unified/",
		MOUNT "/system.slice/",
		MOUNT "/perf_event/system.slice/",
		MOUNT "/unified/system.slice/",
	};

	for (size_t i = 0; *name && i < ARRAY_SIZE(bases); i++) {
		auto_free char *path = xasprintf("%s%s", bases[i], name);
		if (is_cgroup(path) && (*ret = realpath(path, NULL)))
			return NULL;
	}
	return error_remedy(error_with(STATUS_ARGUMENT, "there is no cgroup '%s'", name),
			    "give its directory under " MOUNT
			    "; /proc/PID/cgroup shows a process's");
}

char *cgroup_for_perf(pid_t pid)
{
	auto_free char *text = file_text("/proc/%d/cgroup", pid);
	const char *mount = NULL, *path = NULL;

	/* The controller belongs to cgroup v2 unless a v1 hierarchy has it. */
	for (char *rest = text, *line; (line = text_next_item(&rest, "\n"));) {
		strsep(&line, ":");
		char *controllers = strsep(&line, ":");
		if (!line || (*controllers ? !lists(controllers, "perf_event") : path != NULL))
			continue;
		mount = *controllers		    ? MOUNT "/perf_event" :
			is_cgroup(MOUNT "/unified") ? MOUNT "/unified" :
						      MOUNT;
		path = line;
	}
	return path && !strstr(path, "/..") ? xasprintf("%s%s", mount, path[1] ? path : "") : NULL;
}

void cgroup_members(const char *directory, pid_list *out)
{
	auto_free char *text = file_text("%s/cgroup.procs", directory);
	DIR *dir = opendir(directory);

	for (char *rest = text, *line; (line = text_next_item(&rest, "\n"));) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);
		if (pid > 0) /* A process outside our pid namespace is listed as 0. */
			vec_push(out, pid);
	}
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		auto_free char *below = xasprintf("%s/%s", directory, entry->d_name);
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			cgroup_members(below, out);
	}
	if (dir)
		closedir(dir);
}
