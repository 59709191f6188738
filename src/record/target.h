/* target.h - check the process that is to be recorded, and reach its runtime if it has one. */
#pragma once

#include "kernel/perf.h"
#include "runtime/runtime.h"

struct target {
	pid_t pid;
	char *name;
	int exit_fd; /* readable once the process has ended; -1 before Linux 5.3 */
	struct perf_access access;
	bool has_runtime;
	struct runtime runtime;
	const char *why_no_runtime;
};

/* Call target_close() even if this fails. */
struct error *target_open(pid_t pid, struct target *ret);
void target_close(struct target *target);
bool target_has_ended(const struct target *target);
