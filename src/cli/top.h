/* top.h - the two screens of `dntrace top`: the list of processes, and one process. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "cli/options.h"
#include "live/screen.h"

struct top_options {
	const struct arguments *arguments;
	uint64_t interval, duration; /* `duration` is 0 for no limit. */
	enum { TOP_SCREEN, TOP_TABLES, TOP_JSON } form;
	int signal_fd;
};

/* Shows the list until it is told to stop. Sets `*chosen` if the user has chosen a process. */
struct error *top_list(const struct top_options *options, pid_t *chosen);

struct error *top_watch(const struct top_options *options, pid_t pid);

/* Prints the lines and an empty one. Returns false if standard output has failed. */
static inline bool top_print_lines(const line_list *lines)
{
	vec_each(line, lines)
		puts(line->text);
	return putchar('\n') != EOF && fflush(stdout) == 0;
}
