/*
 * session_cleanup.h - a small process that stops our streamed sessions if we are killed.
 *
 * A runtime notices a closed stream only when it next has an event to send, so an idle process
 * would keep the session, its thread and its enabled EventSources indefinitely. The guard holds a
 * copy of each stream's socket. That keeps the session alive, and so its id safe to stop, until we
 * hang up.
 *
 * Runtimes that a launched command starts wait for us, and some of its processes may outlive the
 * recording, as build servers do. So the guard stays for as long as they do, and resumes them.
 */
#pragma once

#include "diagnostics/session.h"

struct guard {
	pid_t pid;
	int socket;
	const char *mark;
};

/* This forks, so call it before starting threads or opening perf events. See discovery.h for
 * `mark`. */
struct error *guard_start(struct guard *guard, const char *mark);
/* Safe on any thread. The guard lets go when either end of the stream is shut down. */
void guard_watch(const struct guard *guard, const struct ipc_server *server,
		 const struct session *session);
void guard_stop(struct guard *guard);
