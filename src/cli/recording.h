/* recording.h - what the verbs that attach to a process share. */
#pragma once

#include "cli/cli.h"
#include "record/plan.h"

/* Rows for a table of options. */
#define PROCESS_OPTIONS                                                                      \
	{ .help = "The process" }, { "process-id", 'p', "PID", "The process with this id" }, \
	{                                                                                    \
		"name", 'n', "NAME", "The .NET process with this name or assembly"           \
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
struct error *make_plan(const struct arguments *arguments, const char *verb, const char *defaults,
			struct plan *plan);
struct error *choose_process(const struct arguments *arguments, pid_t *ret);
/* Returns a signalfd for the signals that ask us to stop. */
int catch_signals(void);
