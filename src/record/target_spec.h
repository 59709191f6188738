/* target_spec.h - what to record: some processes, a command, a cgroup or the whole machine. */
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
	struct port port;    /* If this has a path, the one target is reached through it. */
	bool without_kernel; /* perf_event_open() is not used */
	/*
	 * Set by the recorder if the kernel cannot filter events by `cgroup`. We then take the
	 * events of all processes, and filter them ourselves.
	 */
	bool filters_by_cgroup;
	bool only_runtimes; /* Record only the .NET processes of the machine or cgroup. */
	/* With `only_runtimes`: lists of patterns for the Kubernetes namespaces to take and to
	 * leave, or NULL. */
	const char *namespaces, *excluded_namespaces;
};

/* Adds a process as a target, unless it is one already. */
struct error *target_spec_add_process(struct target_spec *spec, pid_t pid);
struct error *target_spec_open_port(struct target_spec *spec, const char *text);
/* Makes the port's runtime the target. It may wait for that, until `stop_fd` is readable. */
struct error *target_spec_await_port(struct target_spec *spec, int stop_fd);
/*
 * Returns the target if there is exactly one, or else NULL. A sole target's runtime is reached
 * before the recording starts, and any trouble with it is an error. With several targets, none may
 * hold up the others.
 */
struct target *target_spec_sole_target(const struct target_spec *spec);
/* Returns true if any process that appears in the kernel's events joins the recording. */
bool target_spec_is_open(const struct target_spec *spec);
/* Whether the choice of namespaces lets the process be recorded. */
bool target_spec_admits(const struct target_spec *spec, pid_t pid);
void target_spec_deinit(struct target_spec *spec);
