/* runtime.h - find the .NET runtime in a process, and ask what it is. */
#pragma once

#include "base/clock.h"
#include "diagnostics/ipc.h"

#define RUNTIME_ANSWER_TIME (5 * SECOND)

struct runtime {
	struct ipc_server server;
	pid_t inner_pid;      /* as it sees itself */
	int major;	      /* INT_MAX if unknown, so that the newest commands are tried */
	char *version;	      /* "10.0.1" */
	char *entry_assembly; /* "" until it has loaded one */
};

/*
 * Gives errnum ENOENT if the process has no diagnostics socket. `give_up_at` is as in
 * `struct ipc_server`.
 */
struct error *runtime_open(pid_t pid, const _Atomic uint64_t *give_up_at, struct runtime *ret);
/* For a runtime whose `server` was set by other means. */
struct error *runtime_identify(struct runtime *runtime);
/* Lets a runtime that waits at its start go on. It does nothing to any other. */
struct error *runtime_resume(const struct runtime *runtime);
void runtime_close(struct runtime *runtime);

enum runtime_stage {
	RUNTIME_UNBORN, /* it has not run any managed code */
	RUNTIME_STARTING,
	RUNTIME_STARTED, /* only now has it built all the lists that a rundown walks */
};

/* From its first managed thread to the end of its start-up, where we have no better sign. */
#define RUNTIME_START_UP (250 * MILLISECOND)

/* None of these talks to the process. */
enum runtime_stage runtime_stage(pid_t pid);
bool runtime_has_socket(pid_t pid);
/* Whether the process has .NET's libraries or generated code, with or without diagnostics. */
bool runtime_is_loaded(pid_t pid);
/* Whether a mapping of this file means that a runtime is starting. */
bool runtime_owns_file(const char *path);
/* The version in the path of its libraries, or NULL. The caller frees it. */
char *runtime_version_on_disk(pid_t pid);
/* "App" for `dotnet App.dll`, else the program's name. The caller frees it. */
char *runtime_program_name(pid_t pid);
/* The name that it has for OpenTelemetry, or NULL. The caller frees it. */
char *runtime_service_name(pid_t pid);
/* The one .NET process whose executable, process or entry assembly has this name. */
struct error *runtime_find_by_name(const char *name, pid_t *ret);
