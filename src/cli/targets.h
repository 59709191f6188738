/* targets.h - turn the options that name a process, a workload or a command into targets. */
#pragma once

#include "cli/options.h"
#include "record/target_spec.h"

bool names_a_process(const struct arguments *arguments);
struct error *choose_process(const struct arguments *arguments, pid_t *ret);

/* Reaches the runtime of that process. Call target_close() even if this fails. */
struct error *open_runtime(const struct arguments *arguments, struct target *ret);
/*
 * Fills in `spec` from -p, -n, --cgroup, --diagnostic-port or a command. With none of them, the
 * target is the whole machine. For a command, it forks the process, which waits to be released.
 */
struct error *choose_targets(const struct arguments *arguments, struct target_spec *spec);
