/* target_spec.h - whom a recording is of. */
#pragma once

#include "diagnostics/port.h"
#include "record/launch.h"
#include "record/target.h"

enum scope_kind {
	SCOPE_MACHINE,
	SCOPE_CGROUP,
	SCOPE_COMMAND,
	SCOPE_PROCESSES,
};

/* Starts out zeroed. */
struct scope {
	enum scope_kind kind;
	char *cgroup;
	struct launch launch;
	VEC(struct target) targets;
	struct port port;    /* through which the one target is reached, if it has a path */
	bool without_kernel; /* perf_event_open() is not used */
	bool sifts_cgroup;   /* the kernel cannot, so its events are picked out of all */
	bool only_runtimes;  /* of a machine or a cgroup, only the .NET processes count */
};

/* Ignores a process that it has already. */
struct error *scope_add_process(struct scope *scope, pid_t pid);
struct error *scope_open_port(struct scope *scope, const char *text);
/* Makes the port's runtime the target. It may wait for that, until `stop_fd` is readable. */
struct error *scope_await_port(struct scope *scope, int stop_fd);
/*
 * The target, if there is just one. Its runtime is reached before the recording starts, and any
 * trouble with it is an error. Of several, none may hold up the others.
 */
struct target *scope_sole_target(const struct scope *scope);
/* Whether processes join by showing up in the kernel's events. */
bool scope_is_open(const struct scope *scope);
void scope_deinit(struct scope *scope);
