/*
 * link.h - our EventPipe sessions with one runtime, served by a thread of their own.
 *
 * The thread starts them, runs one rundown, passes their streams on to the queue, and stops them.
 * A runtime that is slow or stuck therefore holds up nothing else.
 */
#pragma once

#include "record/queue.h"
#include "runtime/guard.h"

enum link_state { LINK_STARTING, LINK_RECORDING, LINK_ENDED };

struct link {
	/* Set these, and zero the rest. */
	const struct runtime *runtime;
	const struct transport *transport;
	const struct guard *guard;
	struct queue *queue;
	int changed_fd; /* an eventfd, written at each change of state */

	_Atomic enum link_state state;
	/* Both are valid once the state has left LINK_STARTING. */
	struct error *failure; /* of the start; the caller takes it over */
	char *transport_text;

	pthread_t thread;
	int stop_fd;
	struct session sessions[SESSION_ROLES];
	int stop_connections[SESSION_ROLES];
	bool stop_sent[SESSION_ROLES];
};

struct error *link_start(struct link *link);
/* Asks the thread to stop the sessions. It ends when their streams have, or go silent for too long.
 */
void link_stop(struct link *link);
void link_join(struct link *link);
