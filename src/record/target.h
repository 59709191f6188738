/* target.h - check a process that is to be recorded, and reach its runtime if it has one. */
#pragma once

#include "diagnostics/runtime.h"
#include "trace/record.h"

struct target {
	pid_t pid;
	char *name;
	int exit_fd;  /* A pidfd, readable once the process has ended; -1 before Linux 5.3. */
	bool foreign; /* The process is outside our pid namespace, so `pid` is only a label. */
	bool has_runtime;
	bool is_dotnet; /* Set with `why_no_runtime`, if the process has loaded .NET even so. */
	struct runtime runtime;
	/*
	 * Set by target_find_runtime() if it finds none, to text such as "is not a .NET process".
	 * Otherwise NULL.
	 */
	const char *why_no_runtime;
};

/* Checks that the process exists, without talking to it. Call target_close() even on failure. */
struct error *target_open(pid_t pid, struct target *ret);
/*
 * Looks for the process's runtime, and sets `has_runtime`. Finding none is not an error. Pass
 * `is_starting` if a runtime is known to be starting; this then waits for its socket however old
 * the process is. `give_up_at` is as in `struct ipc_server`.
 */
struct error *target_find_runtime(struct target *target, bool is_starting,
				  const _Atomic uint64_t *give_up_at);
void target_close(struct target *target);
bool target_has_ended(const struct target *target);

/* Returns the Runtime record of a target that has a runtime. It borrows `payload`. */
struct record target_runtime_record(const struct target *target, const char *transport,
				    uint64_t time, struct buf *payload);
