/* runtime.h - find the .NET runtime in a process, and ask what it is. */
#pragma once

#include "base/clock.h"
#include "diagnostics/ipc.h"

#define RUNTIME_ANSWER_TIME (5 * SECOND)

struct runtime {
	struct ipc_server server;
	pid_t inner_pid;      /* The pid in the runtime's own namespace. */
	int major;	      /* INT_MAX if unknown, so that the newest commands are tried */
	char *version;	      /* "10.0.1" */
	char *entry_assembly; /* "" until the runtime has loaded one */
};

/*
 * Finds the process's diagnostics socket, and identifies its runtime. Fails with errnum ENOENT if
 * there is no socket, or ETIME if its directory hangs. `give_up_at` is as in `struct ipc_server`.
 */
struct error *runtime_open(pid_t pid, const _Atomic uint64_t *give_up_at, struct runtime *ret);
/* Asks the runtime at `runtime->server` about itself, and fills in the other members. */
struct error *runtime_identify(struct runtime *runtime);
/* Resumes a runtime that is suspended at start-up. It has no effect on any other. */
struct error *runtime_resume(const struct runtime *runtime);
/* Waits until the sessions that have been started are writing their events. */
struct error *runtime_await_sessions(const struct runtime *runtime);
void runtime_close(struct runtime *runtime);

enum runtime_stage {
	RUNTIME_UNBORN, /* The runtime has not run any managed code. */
	RUNTIME_STARTING,
	RUNTIME_STARTED, /* The runtime has built all the lists that a rundown walks. */
};

/* How long we assume that start-up takes after the first managed thread, lacking a better sign. */
#define RUNTIME_START_UP (250 * MILLISECOND)

/* The functions from here on only read /proc and files; none talks to the process. */
enum runtime_stage runtime_stage(pid_t pid);
/* If the temporary directory does not answer, this returns runtime_is_loaded(). */
bool runtime_has_socket(pid_t pid);
/* Returns true if the process maps .NET's libraries or JIT code, even with diagnostics off. */
bool runtime_is_loaded(pid_t pid);
/* Returns true if a mapping of this file means that a runtime is starting. */
bool runtime_owns_file(const char *path);
/* Returns the .NET version in the path of the process's libraries, or NULL. The caller frees it. */
char *runtime_version_on_disk(pid_t pid);
/* Returns "App" for `dotnet App.dll`, or else the program's name. The caller frees it. */
char *runtime_program_name(pid_t pid);
/* Returns the process's OpenTelemetry service name, or NULL. The caller frees it. */
char *runtime_service_name(pid_t pid);
/* Whether its executable, process or entry assembly has this name. */
bool runtime_has_name(pid_t pid, const char *name);
/* Finds the one .NET process whose executable, process or entry assembly has this name. */
struct error *runtime_find_by_name(const char *name, pid_t *ret);
