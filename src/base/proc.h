/* proc.h - what /proc says about a process. Ids are those of our own pid namespace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/alloc.h"

typedef VEC(pid_t) pid_list;

struct proc_stat {
	char state;
	uint64_t start_ticks; /* since boot */
	/* A value that changes with each exec, provided that we may inspect the process. */
	uint64_t program;
};

struct proc_mapping {
	uint64_t start, end, offset, inode;
	bool executable;
	const char *path; /* "" if anonymous; a deleted file keeps the kernel's " (deleted)" */
};

/* These list process ids, thread ids and descriptors. They replace the contents of `out`. */
void proc_list(pid_list *out);
void proc_threads(pid_t pid, pid_list *out);
void proc_descriptors(pid_t pid, pid_list *out);

/* Closes all of our own descriptors but one, as a helper process does after its fork. */
void proc_close_all_but(int kept);

bool proc_stat(pid_t pid, struct proc_stat *ret);
/*
 * Returns true if the process is gone or a zombie. It takes none of the process's locks, so it
 * cannot block.
 */
bool proc_has_ended(pid_t pid);
/* Returns the nanoseconds since the process started. */
uint64_t proc_age(const struct proc_stat *stat);
/* Returns the last number on the line `key` of a thread's status file, or -1. */
long proc_status_number(pid_t pid, pid_t tid, const char *key);
/* Returns how far the process's CLOCK_MONOTONIC is ahead of ours, in ns. */
int64_t proc_clock_offset(pid_t pid);
/* Returns true if we are in a pid namespace of our own, as in a container. */
bool proc_is_nested(void);
/*
 * Returns false only if the process is known to be in another namespace of this kind, such as
 * "mnt".
 */
bool proc_shares_namespace(pid_t pid, const char *kind);
/* Returns an O_PATH descriptor of the process's root directory, or -1. */
int proc_open_root(pid_t pid);
/* Calls `visit` for each mapping. Returns false, with errno set, if they cannot be read. */
bool proc_mappings(pid_t pid, void (*visit)(void *context, const struct proc_mapping *),
		   void *context);

/* These return NULL if there is no answer; the caller frees the result. */
char *proc_thread_name(pid_t pid, pid_t tid);
char *proc_link(pid_t pid, const char *name);
char *proc_variable(pid_t pid, const char *name);
/* Returns the process's arguments, with `separator` between them. */
char *proc_command_line(pid_t pid, char separator);
