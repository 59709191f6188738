/* recording.h - what the verbs that attach to a process share. */
#pragma once

#include <sys/signalfd.h>

#include "cli/cli.h"
#include "config/record_config.h"
#include "record/target_spec.h"

/* Rows for a table of options. */
#define PROCESS_OPTIONS                                                            \
	{ "process-id", 'p', "PID", "The process with this id" },                  \
	{                                                                          \
		"name", 'n', "NAME", "The .NET process with this name or assembly" \
	}
#define CGROUP_OPTION                                                                  \
	{                                                                              \
		"cgroup", 0, "PATH", "A container or a systemd service, by its cgroup" \
	}
#define SAMPLING_OPTIONS(frequency)                                                               \
	{ "frequency", 0, "HZ", "CPU samples a second (default: " frequency ")" },                \
	{                                                                                         \
		"stack-size", 0, "BYTES", "How much stack to copy for unwinding (default: 32768)" \
	}
#define PROVIDER_OPTIONS                                                                          \
	{ "profile", 0, "LIST", "Profiles, by name or path; see list-profiles" },                 \
		{ "providers", 0, "LIST", "Name[:Keywords[:Level[:key=value;...]]],..." },        \
		{ "clrevents", 0, "LIST", "Runtime keywords, as in gc+exception" },               \
	{                                                                                         \
		"clreventlevel", 0, "LEVEL", "The level for --clrevents (default: informational)" \
	}
#define TRACEPOINTS_OPTION                                                            \
	{                                                                             \
		"tracepoints", 0, "FILE",                                             \
			"Which events go to which tracepoint, and which are left out" \
	}

/* `defaults` are the profiles to use if the options name no events. */
struct error *make_record_config(const struct arguments *arguments, const char *verb,
				 const char *defaults, struct record_config *config);
struct error *choose_process(const struct arguments *arguments, pid_t *ret);
/*
 * From -p, -n, --cgroup, --diagnostic-port and a command; with none of them, the whole machine. A
 * command's process is made, and waits.
 */
struct error *choose_targets(const struct arguments *arguments, struct target_spec *spec);
/* Reaches the runtime of a sole target. `signal_fd` ends the wait for one that is to dial. */
struct error *reach_target(struct target_spec *spec, int signal_fd);
/* Returns the reason to stop, or NULL if the signal was the command's affair. */
const char *obey_signal(const struct target_spec *spec, const struct signalfd_siginfo *signal);
/*
 * After a recording that ended with `err`: sees a command to its end, and passes on its exit code.
 */
struct error *settle_command(struct target_spec *spec, int signal_fd, struct error *err);
/* These suit `struct recorder_params`. */
void print_setting(const char *name, const char *value);
void print_news(const char *text);
void print_notice(const char *text);
void print_attached(const struct target *target, const char *transport);
/* Returns a signalfd for the signals that ask us to stop. */
int catch_signals(void);
