/*
 * session_cleanup.h - a small process that stops our streamed sessions if we are killed.
 *
 * A runtime notices a closed stream only when it next has an event to send, so an idle process
 * would keep the session, its thread and its enabled EventSources indefinitely. The cleanup process
 * holds a copy of each stream's socket. That keeps the session alive, and so its id safe to stop,
 * until we shut the socket down.
 *
 * The runtimes that a launched command starts are suspended until we resume them, and some of the
 * command's processes may outlive the recording, as build servers do. So the cleanup process stays
 * for as long as they do, and resumes their runtimes.
 */
#pragma once

#include "diagnostics/session.h"

struct session_cleanup {
	pid_t pid;
	int socket;
	const char *mark;
};

/*
 * Starts the cleanup process. This forks, so call it before starting threads or opening perf
 * events. `mark` is as in `struct discovery`.
 */
struct error *session_cleanup_start(struct session_cleanup *cleanup_process, const char *mark);
/*
 * Hands a session to the cleanup process, which drops it when either end of the stream is shut
 * down. Safe on any thread.
 */
void session_cleanup_watch(const struct session_cleanup *cleanup_process,
			   const struct ipc_server *server, const struct session *session);
void session_cleanup_stop(struct session_cleanup *cleanup_process);
