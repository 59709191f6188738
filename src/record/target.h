/* target.h - check a process that is to be recorded, and reach its runtime if it has one. */
#pragma once

#include "diagnostics/runtime.h"

struct target {
	pid_t pid;
	char *name;
	int exit_fd;  /* readable once the process has ended; -1 before Linux 5.3 */
	bool foreign; /* it is outside our pid namespace, and `pid` is only a label */
	bool has_runtime;
	struct runtime runtime;
	const char *why_no_runtime; /* NULL if that has not been looked into */
};

/* Call target_close() even if this fails. It does not talk to the process. */
struct error *target_open(pid_t pid, struct target *ret);
/*
 * Finding no runtime is no error. With `is_starting`, one is known to be on its way. `give_up_at`
 * is as in `struct ipc_server`.
 */
struct error *target_find_runtime(struct target *target, bool is_starting,
				  const _Atomic uint64_t *give_up_at);
void target_close(struct target *target);
bool target_has_ended(const struct target *target);
