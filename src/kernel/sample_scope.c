#include "kernel/sample_scope.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/cgroup.h"

#define COUNTING_TIME SECOND
/* A runtime that starts and ends has fewer threads than this. */
#define MANY_THREADS 12
/* A thread that ends leaves half a period unsampled on average, so this many mean a loss of 5%. */
#define SAMPLES_PER_EXIT 10

void sample_scope_init(struct sample_scope *scope, pid_t owner, bool is_command)
{
	*scope = (struct sample_scope){ .owner = owner, .is_command = is_command };
	map_intern_id(&scope->members, owner, sizeof(bool));
}

void sample_scope_deinit(struct sample_scope *scope)
{
	map_clear(&scope->members);
	free(scope->cgroup);
}

void sample_scope_note(struct sample_scope *scope, const struct kernel_event *event)
{
	/* Only the command's descendants have its events, so each pid that they report is one. */
	if (scope->is_command && event->type == KERNEL_FORK && (int32_t)event->pid > 0)
		*(bool *)map_intern_id(&scope->members, event->pid, sizeof(bool)) = false;
	if (!sample_scope_has(scope, event->pid))
		return;
	scope->starts += event->type == KERNEL_FORK;
	scope->exits += event->type == KERNEL_EXIT;
}

bool sample_scope_has(const struct sample_scope *scope, uint32_t pid)
{
	return pid == (uint32_t)scope->owner || map_find_id(&scope->members, pid);
}

bool sample_scope_takes(struct sample_scope *scope, const struct kernel_event *sample,
			bool from_cgroup)
{
	scope->samples++;
	return from_cgroup == (scope->since && sample->time >= scope->since &&
			       (!scope->until || sample->time < scope->until));
}

/* A member stays for one more drain after its end, which reads its last samples. */
static void forget_ended_members(struct sample_scope *scope)
{
	map_each(bool, is_gone, &scope->members) {
		if (*is_gone)
			map_remove(&scope->members, is_gone);
		else
			*is_gone = kill((pid_t)map_key_id(is_gone), 0) < 0 && errno == ESRCH;
	}
}

static bool cgroup_has_all_members(const struct sample_scope *scope)
{
	size_t len = strlen(scope->cgroup);

	map_each(bool, member, &scope->members) {
		pid_t pid = (pid_t)map_key_id(member);
		auto_free char *directory = cgroup_for_perf(pid);
		bool is_inside = directory && text_starts(directory, scope->cgroup) &&
				 (!directory[len] || directory[len] == '/');
		if (!is_inside && !proc_has_ended(pid))
			return false;
	}
	return true;
}

/* In a container, the directory with the right name can be another cgroup. */
static bool cgroup_lists_owner(const struct sample_scope *scope)
{
	auto_vec pid_list pids = { 0 };

	cgroup_members(scope->cgroup, &pids);
	vec_each(pid, &pids) {
		if (*pid == scope->owner)
			return true;
	}
	return false;
}

enum scope_change sample_scope_review(struct sample_scope *scope, uint64_t now)
{
	bool has_short_threads = MIN(scope->starts, scope->exits) >= MANY_THREADS &&
				 scope->exits * SAMPLES_PER_EXIT > scope->samples;
	bool count_is_over = now - scope->counted_from >= COUNTING_TIME;

	if (scope->is_command)
		forget_ended_members(scope);
	if (count_is_over) {
		scope->counted_from = now;
		scope->starts = scope->exits = scope->samples = 0;
	}
	if (sample_scope_uses_cgroup(scope))
		return count_is_over && !cgroup_has_all_members(scope) ? SCOPE_TO_THREADS :
									 SCOPE_UNCHANGED;
	if (scope->until || !has_short_threads)
		return SCOPE_UNCHANGED;
	scope->cgroup = cgroup_for_perf(scope->owner);
	return scope->cgroup && cgroup_lists_owner(scope) && cgroup_has_all_members(scope) ?
		       SCOPE_TO_CGROUP :
		       SCOPE_TO_THREADS;
}
