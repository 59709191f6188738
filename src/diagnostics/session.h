/* session.h - start and stop EventPipe sessions. */
#pragma once

#include "diagnostics/runtime.h"
#include "trace/schema.h"

/* An upper limit inside the target, used only while we lag. A rundown must fit in it whole. */
#define DEFAULT_BUFFER_MB 256

/* The sessions that dntrace has with one runtime, in the order in which they start. */
enum session_role {
	SESSION_NAMES, /* method and module loads, for our own use */
	SESSION_KERNEL,
	SESSION_STREAM,
	SESSION_PLAIN_STREAM, /* without stacks */
	SESSION_RUNDOWN,
	SESSION_ROLES,
};

const char *session_role_name(enum session_role role);

struct session_tracepoint {
	const char *name;
	id_list ids; /* empty for the provider's default tracepoint */
};

/* Everything is borrowed. */
struct session_provider {
	const char *name, *arguments;
	uint64_t keywords;
	uint8_t level;
	/* Needs .NET 10; older runtimes send every event. */
	bool only_listed; /* else all but the listed */
	id_list filter;
	VEC(struct session_tracepoint) tracepoints;
};

struct session_request {
	VEC(struct session_provider) providers;
	int user_events_fd; /* -1 for a stream */
	uint32_t buffer_mb; /* 0 for the default */
	bool stacks;	    /* runtimes before .NET 9 send them regardless */
	bool rundown;	    /* list the loaded methods and modules on stopping */
};

struct session {
	uint64_t id;
	int socket; /* carries the stream; closing it ends a user_events session */
};

struct error *session_start(const struct runtime *runtime, const struct session_request *request,
			    struct session *ret);
/*
 * Asks the runtime to stop, without waiting: it finishes only while the stream is being read. Never
 * ask twice, as the id may by then belong to another tool. Close `connection` once it is readable.
 * Never ask a runtime that still waits at its start, but hang up: it would crash on being resumed.
 */
struct error *session_request_stop(const struct ipc_server *server, uint64_t id, int *connection);
