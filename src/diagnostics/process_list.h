/* process_list.h - list the .NET processes that we can see, in any namespace, and ask what they
 * run. */
#pragma once

#include "base/proc.h"

struct process_list_entry {
	pid_t pid;
	pid_t inner_pid; /* as it sees itself */
	char *name, *path, *command_line;
	char *version;	      /* NULL if unknown */
	char *entry_assembly; /* or NULL */
	int major;
	char *problem; /* why its runtime cannot be reached, or NULL */
};

typedef VEC(struct process_list_entry) process_list;

/* Sorted by name, then by id. All are asked at once, so stuck ones cost one wait between them. */
void process_list_read(const pid_list *candidates, process_list *out);
void process_list_free(process_list *list);
