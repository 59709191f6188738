/* runtime.h - find the .NET runtime in a process, and ask what it is. */
#pragma once

#include "runtime/ipc.h"

struct runtime {
	struct ipc_server server;
	int major;	      /* INT_MAX if unknown, so that the newest commands are tried */
	char *version;	      /* "10.0.1" */
	char *entry_assembly; /* may be "" */
};

/* Gives errnum ENOENT if the process has no diagnostics socket. */
struct error *runtime_open(pid_t pid, struct runtime *ret);
void runtime_close(struct runtime *runtime);
/* Whether there is a socket file for the process. This does not talk to it. */
bool runtime_has_socket(pid_t pid);
/* Whether the process has .NET's libraries or generated code, with or without diagnostics. */
bool runtime_is_loaded(pid_t pid);
/* The one .NET process whose executable, process or entry assembly has this name. */
struct error *runtime_find_by_name(const char *name, pid_t *ret);
