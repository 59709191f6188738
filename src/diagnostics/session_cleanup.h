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

struct session_cleanup {
	pid_t pid;
	int socket;
	const char *mark;
};

/* This forks, so call it before starting threads or opening perf events. See discovery.h for
 * `mark`. */
struct error *session_cleanup_start(struct session_cleanup *cleanup_process, const char *mark);
/* Safe on any thread. The guard lets go when either end of the stream is shut down. */
void session_cleanup_watch(const struct session_cleanup *cleanup_process,
			   const struct ipc_server *server, const struct session *session);
void session_cleanup_stop(struct session_cleanup *cleanup_process);
