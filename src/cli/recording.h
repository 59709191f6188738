/* recording.h - what the verbs that attach to a process share. */
#pragma once

#include <sys/signalfd.h>

#include "cli/cli.h"
#include "cli/targets.h"
#include "config/record_config.h"
#include "record/target_spec.h"

/* Rows for a table of options. */
#define PROCESS_OPTIONS                                                        \
	{ .name = "process-id",                                                \
	  .letter = 'p',                                                       \
	  .value = "PID",                                                      \
	  .help = "The process with this id" },                                \
		{ .name = "name",                                              \
		  .letter = 'n',                                               \
		  .value = "NAME",                                             \
		  .help = "The .NET process with this name or assembly" },     \
		{ .name = "container",                                         \
		  .value = "ID|NAME",                                          \
		  .help = "A container, by its name or the start of its id" }, \
		{ .name = "pod",                                               \
		  .value = "[NAMESPACE/]NAME",                                 \
		  .help = "A Kubernetes pod on this node" },                   \
	{                                                                      \
		.name = "unit", .value = "NAME", .help = "A systemd unit"      \
	}
#define CGROUP_OPTION                                                     \
	{                                                                 \
		.name = "cgroup", .value = "PATH",                        \
		.help = "A container or a systemd service, by its cgroup" \
	}
#define SAMPLING_OPTIONS(frequency)                                             \
	{ .name = "frequency",                                                  \
	  .value = "HZ",                                                        \
	  .help = "CPU samples a second (default: " frequency ")" },            \
	{                                                                       \
		.name = "stack-size", .value = "BYTES",                         \
		.help = "How much stack to copy for unwinding (default: 32768)" \
	}
#define PROVIDER_OPTIONS                                                     \
	{ .name = "profile",                                                 \
	  .value = "LIST",                                                   \
	  .help = "Profiles, by name or path; see list-profiles" },          \
		{ .name = "providers",                                       \
		  .value = "LIST",                                           \
		  .help = "Name[:Keywords[:Level[:key=value;...]]],..." },   \
		{ .name = "clrevents",                                       \
		  .value = "LIST",                                           \
		  .help = "Runtime keywords, as in gc+exception" },          \
	{                                                                    \
		.name = "clreventlevel", .value = "LEVEL",                   \
		.help = "The level for --clrevents (default: informational)" \
	}
#define REQUEST_OPTIONS                                                                            \
	{ .help = "With --profile requests" },                                                     \
		{ .name = "spans",                                                                 \
		  .value = "SOURCES",                                                              \
		  .help = "Take the spans of these ActivitySources as requests too" },             \
		{ .name = "keep-literals", .help = "Keep query strings and the literals of SQL" }, \
	{                                                                                          \
		.name = "max-request-events", .value = "RATE",                                     \
		.help = "Record less past this many events a second (default: 250000)"             \
	}
#define OVERHEAD_OPTION(percent)                                                          \
	{                                                                                 \
		.name = "max-overhead", .value = "PERCENT",                               \
		.help = "Turn events down past this cost, or none (default: " percent ")" \
	}
#define BPF_OPTION                                                                 \
	{                                                                          \
		.name = "no-bpf",                                                  \
		.help = "Load no BPF program, and open perf events on each thread" \
	}
#define METERS_OPTION                                                    \
	{                                                                \
		.name = "meters", .value = "LIST",                       \
		.help = "Record these meters too, for 'report counters'" \
	}
#define TRACEPOINTS_OPTION                                                            \
	{                                                                             \
		.name = "tracepoints", .value = "FILE",                               \
		.help = "Which events go to which tracepoint, and which are left out" \
	}

/* Fills in `config` from the options. `defaults` are the profiles to use if they name no events. */
struct error *make_record_config(const struct arguments *arguments, const char *verb,
				 const char *defaults, struct record_config *config);
/*
 * Finds the runtime of a sole target, or waits for one on a diagnostic port. A signal on
 * `signal_fd` ends that wait.
 */
struct error *connect_target(struct target_spec *spec, int signal_fd);
/*
 * Returns the reason to stop the recording. If a command is being recorded, it forwards the signal
 * to the command and returns NULL.
 */
const char *handle_signal(const struct target_spec *spec, const struct signalfd_siginfo *signal);
/*
 * Ends or waits for the recorded command, if any. `err` is the recording's error, or NULL. Returns
 * `err` if there is one, and otherwise an error with the command's exit code if that is not 0. If
 * the recording succeeded and the command is still running, it ends it and returns NULL.
 */
struct error *finish_command(struct target_spec *spec, int signal_fd, struct error *err);
/* Callbacks that print, for `struct recorder_params`, the flight recorder and the upload queue. */
void print_setting(const char *name, const char *value);
void print_info(const char *text);
void print_notice(const char *text);
void print_attached(const struct target *target, const char *transport);
/* Returns a signalfd for the signals that ask us to stop. */
int catch_signals(void);
