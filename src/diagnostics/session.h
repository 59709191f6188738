/* session.h - start and stop EventPipe sessions. */
#pragma once

#include "diagnostics/runtime.h"
#include "trace/schema.h"

/*
 * The most that a session buffers in the target; it fills only while we lag. A whole rundown must
 * fit in it.
 */
#define DEFAULT_BUFFER_MB 256

/* The sessions that dntrace has with one runtime. */
enum session_role {
	SESSION_NAMES,	      /* method and module loads, for our own use */
	SESSION_KERNEL,	      /* events that go through user_events */
	SESSION_STREAM,	      /* streamed events with stacks */
	SESSION_PLAIN_STREAM, /* streamed events without stacks */
	SESSION_RUNDOWN,
	SESSION_REQUESTS,     /* requests and their calls */
	SESSION_AWAITS,	      /* the await sites of requests */
	SESSION_AWAIT_STACKS, /* the stacks of awaits, for their lines */
	/* record/budget.h starts and stops the next four. */
	SESSION_EXCEPTIONS,
	SESSION_COUNTERS,	/* the runtime's count of exceptions */
	SESSION_THINNED_STREAM, /* the events of SESSION_STREAM, without stacks */
	SESSION_REFRESH, /* It has no events, and makes the runtime look at its keywords again. */
	SESSION_COLLECTION, /* It has no events either, and sets off a full collection. */
	SESSION_ROLES,
};

const char *session_role_name(enum session_role role);

struct session_tracepoint {
	const char *name;
	id_list ids; /* empty for the provider's default tracepoint */
};

/* One provider in a request. It does not own its strings, or the ids of its tracepoints. */
struct session_provider {
	const char *name, *arguments;
	uint64_t keywords;
	uint8_t level;
	/* A filter by event id. It needs .NET 10; older runtimes send every event. */
	bool only_listed; /* If true, send only the ids in `filter`; if false, all but those. */
	id_list filter;
	VEC(struct session_tracepoint) tracepoints;
};

struct session_request {
	VEC(struct session_provider) providers;
	int user_events_fd; /* -1 for a stream */
	uint32_t buffer_mb; /* 0 for the default */
	uint64_t patience;  /* how long the runtime may take to reply; 0 for the default */
	bool blocks;  /* Threads wait while the buffer is full, and no event is dropped. It needs
			 .NET 11. */
	bool stacks;  /* Runtimes before .NET 9 send stacks even if this is false. */
	bool rundown; /* The runtime lists its loaded methods and modules when the session stops. */
};

struct session {
	uint64_t id;
	int socket; /* It carries the stream. Closing it ends a user_events session. */
};

struct error *session_start(const struct runtime *runtime, const struct session_request *request,
			    struct session *ret);
/*
 * Asks the runtime to stop a session. It does not wait, because the runtime finishes only while the
 * stream is being read. Close `connection` once it is readable.
 *
 * Never ask twice: the id may by then belong to another tool's session. Never ask a runtime that is
 * still suspended at start-up, which would crash on being resumed; close the stream instead.
 */
struct error *session_request_stop(const struct ipc_server *server, uint64_t id, int *connection);
