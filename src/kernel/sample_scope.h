/*
 * sample_scope.h - choose whether a process's CPU samples come from its threads or from its cgroup.
 *
 * An event that a thread inherits starts a new period, so it never samples a thread that runs for
 * less than one. The period of a cgroup's event carries over from thread to thread. But that event
 * also samples the cgroup's other processes, so it is used only once many threads come and go.
 *
 * This module decides, and says which samples to keep. perf.c opens and switches the events.
 */
#pragma once

#include <sys/types.h>

#include "kernel/perf_source.h"

/* The state for one attached process, or for a command and its descendants. */
struct sample_scope {
	pid_t owner;
	bool is_command;
	struct map members; /* from a pid to a bool that says if the process was seen to be gone */
	/* The cgroup's samples count from `since` to `until`, and the threads' at all other times.
	 */
	uint64_t since, until;
	char *cgroup; /* its directory, once sample_scope_review() has asked for it */
	/* These count the events since `counted_from`. */
	uint64_t counted_from, starts, exits, samples;
};

enum scope_change { SCOPE_UNCHANGED, SCOPE_TO_CGROUP, SCOPE_TO_THREADS };

void sample_scope_init(struct sample_scope *scope, pid_t owner, bool is_command);
void sample_scope_deinit(struct sample_scope *scope);
/* Takes note of an event of SOURCE_TASKS. */
void sample_scope_note(struct sample_scope *scope, const struct kernel_event *event);
/* Returns false if `pid` is not among the recorded processes. */
bool sample_scope_has(const struct sample_scope *scope, uint32_t pid);
/* Returns true if a member's CPU sample comes from the event that counts at its time. */
bool sample_scope_takes(struct sample_scope *scope, const struct kernel_event *sample,
			bool from_cgroup);
/*
 * Call this after each drain. The caller carries out the change, and then sets `since` or `until`.
 * A scope whose `until` is set stays with the threads' events.
 */
enum scope_change sample_scope_review(struct sample_scope *scope, uint64_t now);

static inline bool sample_scope_uses_cgroup(const struct sample_scope *scope)
{
	return scope->since && !scope->until;
}
