/*
 * connection.h - our EventPipe sessions with one runtime, served by a thread of their own.
 *
 * The thread finds the runtime, starts the sessions, runs one rundown, passes their streams on to
 * the queue, and stops them. A runtime that is slow or stuck therefore holds up nothing else.
 */
#pragma once

#include "diagnostics/session_cleanup.h"
#include "pipeline/queue.h"
#include "record/target.h"
#include "record/transport.h"

enum connection_state { CONNECTION_STARTING, CONNECTION_RECORDING, CONNECTION_ENDED };

/* What all the links of a recording share. */
struct connection_context {
	const struct transport *transport;
	const struct session_cleanup *cleanup_process;
	struct queue *queue;
	bool in_background;
	int changed_fd; /* an eventfd, written at each change of state */
};

struct connection {
	/* Set these, and zero the rest. */
	const struct connection_context *shared;
	pid_t pid;
	uint64_t serial;
	const struct target *given; /* whose runtime has been reached already, or NULL */
	bool is_starting;	    /* as in target_find_runtime() */

	_Atomic enum connection_state state;
	/* These are valid once the state has left CONNECTION_STARTING. */
	struct error *failure; /* of the start; the caller may take it over */
	struct target target;
	char *transport_text; /* NULL unless the sessions have started */

	_Atomic uint64_t give_up_at;
	bool is_running;	    /* we have resumed it, or it has begun to send */
	uint64_t rundown_due_since; /* while the runtime is too young for one */
	pthread_t thread;
	int stop_fd;
	uint8_t *buffer;
	size_t received; /* since the last wait */
	struct session sessions[SESSION_ROLES];
	int stop_sockets[SESSION_ROLES];
	bool stop_sent[SESSION_ROLES];
};

struct error *connection_start(struct connection *connection);
/*
 * Asks the thread to stop the sessions. It ends when their streams have, or go silent for too long.
 */
void connection_stop(struct connection *connection);
void connection_join(struct connection *connection);
/* After joining. */
void connection_deinit(struct connection *connection);
