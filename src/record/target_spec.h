/* target_spec.h - whom a recording is of. */
#pragma once

#include "diagnostics/port.h"
#include "record/launch.h"
#include "record/target.h"

enum target_kind {
	TARGET_MACHINE,
	TARGET_CGROUP,
	TARGET_COMMAND,
	TARGET_PROCESSES,
};

/* Starts out zeroed. */
struct target_spec {
	enum target_kind kind;
	char *cgroup;
	struct launch launch;
	VEC(struct target) targets;
	struct port port;	/* through which the one target is reached, if it has a path */
	bool without_kernel;	/* perf_event_open() is not used */
	bool filters_by_cgroup; /* the kernel cannot, so its events are picked out of all */
	bool only_runtimes;	/* of a machine or a cgroup, only the .NET processes count */
};

/* Ignores a process that it has already. */
struct error *target_spec_add_process(struct target_spec *spec, pid_t pid);
struct error *target_spec_open_port(struct target_spec *spec, const char *text);
/* Makes the port's runtime the target. It may wait for that, until `stop_fd` is readable. */
struct error *target_spec_await_port(struct target_spec *spec, int stop_fd);
/*
 * The target, if there is just one. Its runtime is reached before the recording starts, and any
 * trouble with it is an error. Of several, none may hold up the others.
 */
struct target *target_spec_sole_target(const struct target_spec *spec);
/* Whether processes join by showing up in the kernel's events. */
bool target_spec_is_open(const struct target_spec *spec);
void target_spec_deinit(struct target_spec *spec);
