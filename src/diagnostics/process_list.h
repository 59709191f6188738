/* process_list.h - list the .NET processes that we can see, in any namespace, and ask what they
 * run. */
#pragma once

#include "base/proc.h"

struct census_entry {
	pid_t pid;
	pid_t inner_pid; /* as it sees itself */
	char *name, *path, *command_line;
	char *version;	      /* NULL if unknown */
	char *entry_assembly; /* or NULL */
	int major;
	char *problem; /* why its runtime cannot be reached, or NULL */
};

typedef VEC(struct census_entry) census;

/* Sorted by name, then by id. All are asked at once, so stuck ones cost one wait between them. */
void census_take(const pid_list *candidates, census *out);
void census_free(census *list);
