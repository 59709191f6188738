/* cli.h - the verbs, and what they share. Data goes to stdout, and all else to stderr. */
#pragma once

#include "analysis/trace_stats.h"
#include "cli/options.h"
#include "symbols/debug_file.h"

extern const struct command collect_linux_command, collect_command, agent_command,
	attach_profiler_command, ps_command, list_profiles_command, report_command, script_command,
	convert_command, expose_command, heap_command, stacks_command, top_command,
	instrument_command;

/* Each prints a line on stderr, with any control characters in it made harmless. */
void say(const char *format, ...) printf_like(1);
void warn(const char *format, ...) printf_like(1);
void print_error(const struct error *err);
/* Prints `err` and exits at once with its status, without cleaning up. */
_Noreturn void exit_with_error(const struct error *err);
/* Prints a status line, which the next message replaces. It shows only on a terminal. */
void show_status(const char *format, ...) printf_like(1);
void clear_status(void);

#define SLOWER_THAN_OPTION                                                                 \
	{                                                                                  \
		.name = "slower-than", .value = "TIME",                                    \
		.help = "For OTLP: send failed requests as spans, and these (default: 1s)" \
	}
struct error *parse_slower_than(const struct arguments *arguments, uint64_t *ret);

/* Writes the trace at `path` in another format, under the name that convert would choose. */
struct error *convert_beside(const char *path, const char *format);
/* Appends the values of all --symbols options to `out`. Fails if one is not a directory. */
struct error *directories_of(const struct arguments *arguments, const char *name,
			     directory_list *out);
