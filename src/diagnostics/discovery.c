#include "diagnostics/discovery.h"

#include "base/log.h"
#include "diagnostics/runtime.h"

/* A runtime with the mark is suspended until we find it, so scan for those more often. */
#define MARKED_INTERVAL (10 * MILLISECOND)
#define MARKED_LONGEST_PAUSE (250 * MILLISECOND)
#define INTERVAL (500 * MILLISECOND)
#define LONGEST_PAUSE (10 * SECOND)
/* The environment reads as empty during an exec, so look for the mark again for this long. */
#define EXEC_TIME (2 * SECOND)
/* How long after its start or exec an unmarked process is checked for a diagnostics socket. */
#define SOCKET_SEARCH_TIME (60 * SECOND)

struct seen_process {
	uint64_t identity, since, next_check, round;
	bool marked, reported;
};

bool process_has_mark(pid_t pid, const char *mark)
{
	auto_free char *value = mark ? proc_variable(pid, SUSPEND_VARIABLE) : NULL;
	return value && strcmp(value, mark) == 0;
}

uint64_t discovery_interval(const struct discovery *discovery)
{
	return discovery->mark ? MARKED_INTERVAL : INTERVAL;
}

static bool has_new_runtime(const struct discovery *discovery, pid_t pid, struct seen_process *s,
			    uint64_t now)
{
	struct proc_stat stat;

	if (!proc_stat(pid, &stat))
		return false;
	uint64_t identity = stat.start_ticks + stat.program + 1;
	bool is_new = s->identity != identity;
	if (is_new)
		*s = (struct seen_process){ .identity = identity,
					    .since = s->identity ? now :
								   now - MIN(now, proc_age(&stat)),
					    .round = s->round };
	uint64_t age = now - s->since;
	if (is_new || age < EXEC_TIME)
		s->marked = process_has_mark(pid, discovery->mark);
	s->next_check = now + MIN(age / 8, s->marked ? MARKED_LONGEST_PAUSE : LONGEST_PAUSE);
	if (s->reported || !(discovery->mark ? s->marked : is_new || age < SOCKET_SEARCH_TIME))
		return false;
	return s->reported = runtime_has_socket(pid);
}

void discovery_scan(struct discovery *discovery, const pid_list *candidates, pid_list *found)
{
	uint64_t now = clock_now();

	discovery->round++;
	discovery->marked = 0;
	vec_each(pid, candidates) {
		if (discovery->is_cancelled)
			return;
		struct seen_process *s = map_intern_id(&discovery->seen, *pid, sizeof(*s));
		s->round = discovery->round;
		if (now >= s->next_check && has_new_runtime(discovery, *pid, s, now)) {
			log_debug(DEBUG_ATTACH, "process %d has opened a diagnostics socket", *pid);
			vec_push(found, *pid);
		}
		discovery->marked += s->marked;
	}
	map_each(struct seen_process, s, &discovery->seen) {
		if (s->round != discovery->round)
			map_remove(&discovery->seen, s);
	}
}

void discovery_forget(struct discovery *discovery, pid_t pid)
{
	struct seen_process *s = map_find_id(&discovery->seen, pid);

	if (s)
		s->reported = false;
}

void discovery_deinit(struct discovery *discovery)
{
	map_clear(&discovery->seen);
}
