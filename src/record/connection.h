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

enum link_state { LINK_STARTING, LINK_RECORDING, LINK_ENDED };

/* What all the links of a recording share. */
struct link_setting {
	const struct transport *transport;
	const struct guard *guard;
	struct queue *queue;
	bool is_leisurely;
	int changed_fd; /* an eventfd, written at each change of state */
};

struct link {
	/* Set these, and zero the rest. */
	const struct link_setting *setting;
	pid_t pid;
	uint64_t serial;
	const struct target *given; /* whose runtime has been reached already, or NULL */
	bool is_starting;	    /* as in target_find_runtime() */

	_Atomic enum link_state state;
	/* These are valid once the state has left LINK_STARTING. */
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
	int stop_connections[SESSION_ROLES];
	bool stop_sent[SESSION_ROLES];
};

struct error *link_start(struct link *link);
/*
 * Asks the thread to stop the sessions. It ends when their streams have, or go silent for too long.
 */
void link_stop(struct link *link);
void link_join(struct link *link);
/* After joining. */
void link_deinit(struct link *link);
