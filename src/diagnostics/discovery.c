#include "diagnostics/discovery.h"

#include "diagnostics/runtime.h"

/* A runtime with the mark stands still until we find it. */
#define MARKED_INTERVAL (10 * MILLISECOND)
#define MARKED_LONGEST_PAUSE (250 * MILLISECOND)
#define INTERVAL (500 * MILLISECOND)
#define LONGEST_PAUSE (10 * SECOND)
/* In the middle of an exec, the environment reads as empty. */
#define EXEC_TIME (2 * SECOND)
#define YOUTH (60 * SECOND)

struct sighting {
	uint64_t identity, since, next_look, round;
	bool marked, reported;
};

bool process_has_mark(pid_t pid, const char *mark)
{
	auto_free char *value = mark ? proc_variable(pid, SUSPEND_VARIABLE) : NULL;
	return value && strcmp(value, mark) == 0;
}

uint64_t scout_interval(const struct scout *scout)
{
	return scout->mark ? MARKED_INTERVAL : INTERVAL;
}

static bool has_new_runtime(const struct scout *scout, pid_t pid, struct sighting *s, uint64_t now)
{
	struct proc_stat stat;

	if (!proc_stat(pid, &stat))
		return false;
	uint64_t identity = stat.start_ticks + stat.program + 1;
	bool is_new = s->identity != identity;
	if (is_new)
		*s = (struct sighting){ identity,
					s->identity ? now : now - MIN(now, proc_age(&stat)),
					.round = s->round };
	uint64_t age = now - s->since;
	if (is_new || age < EXEC_TIME)
		s->marked = process_has_mark(pid, scout->mark);
	s->next_look = now + MIN(age / 8, s->marked ? MARKED_LONGEST_PAUSE : LONGEST_PAUSE);
	if (s->reported || !(scout->mark ? s->marked : is_new || age < YOUTH))
		return false;
	return s->reported = runtime_has_socket(pid);
}

void scout_look(struct scout *scout, const pid_list *candidates, pid_list *found)
{
	uint64_t now = clock_now();

	scout->round++;
	scout->marked = 0;
	vec_each(pid, candidates) {
		struct sighting *s = map_intern_id(&scout->seen, *pid, sizeof(*s));
		s->round = scout->round;
		if (now >= s->next_look && has_new_runtime(scout, *pid, s, now))
			vec_push(found, *pid);
		scout->marked += s->marked;
	}
	map_each(struct sighting, s, &scout->seen) {
		if (s->round != scout->round)
			map_remove(&scout->seen, s);
	}
}

void scout_forget(struct scout *scout, pid_t pid)
{
	struct sighting *s = map_find_id(&scout->seen, pid);

	if (s)
		s->reported = false;
}

void scout_deinit(struct scout *scout)
{
	map_clear(&scout->seen);
}
