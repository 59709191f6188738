/* process_list.h - list the .NET processes that we can see, in any namespace. */
#pragma once

#include "base/proc.h"

struct process_list_entry {
	pid_t pid;
	pid_t inner_pid; /* The pid in the process's own namespace. */
	char *name, *path, *command_line;
	char *version;	      /* NULL if unknown */
	char *entry_assembly; /* NULL if unknown */
	int major;
	char *problem; /* why its runtime cannot be reached, or NULL */
};

typedef VEC(struct process_list_entry) process_list;

/*
 * Lists the .NET processes among `candidates`, sorted by name and then by id. Their runtimes are
 * queried in parallel, so the timeouts of stuck ones overlap.
 */
void process_list_read(const pid_list *candidates, process_list *out);
void process_list_free(process_list *list);
