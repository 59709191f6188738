#include "diagnostics/session_cleanup.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/socket.h"
#include "diagnostics/discovery.h"

#define STOP_TIME (20 * SECOND)
#define SURVIVORS_INTERVAL_MS 200

struct watch_request {
	uint64_t id, pid;
};

struct watched {
	struct ipc_server server;
	struct session session;
};

typedef VEC(struct watched) watched_list;

/* Reads and drops all that arrives until the deadline. Returns true if the stream has ended. */
static bool discard(int socket, uint64_t deadline)
{
	char bytes[16 * KIB];

	while (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, clock_timeout(deadline)) > 0) {
		if (read(socket, bytes, sizeof(bytes)) <= 0)
			return true;
		if (clock_now() > deadline)
			break;
	}
	return false;
}

static bool has_hung_up(int socket)
{
	return poll(&(struct pollfd){ socket, POLLRDHUP, 0 }, 1, 0) > 0;
}

static void stop_all(const watched_list *list)
{
	/* A stop that our parent had asked for finishes once its stream is read. */
	vec_each(entry, list)
		discard(entry->session.socket, clock_now() + 150 * MILLISECOND);
	vec_each(entry, list) {
		auto_close int connection = -1;
		if (has_hung_up(entry->session.socket) ||
		    runtime_stage(entry->server.pid) == RUNTIME_UNBORN) {
			shutdown(entry->session.socket, SHUT_RDWR);
			continue;
		}
		error_free(session_request_stop(&entry->server, entry->session.id, &connection));
		discard(entry->session.socket, clock_now() + STOP_TIME);
	}
}

static void watch(int parent, watched_list *list)
{
	auto_vec VEC(struct pollfd) fds = { 0 };

	for (;;) {
		fds.len = 0;
		vec_each(entry, list)
			vec_push(&fds, (struct pollfd){ entry->session.socket, POLLRDHUP, 0 });
		vec_push(&fds, (struct pollfd){ parent, POLLIN, 0 });
		poll(fds.at, fds.len, -1);
		for (size_t i = list->len; i--;) {
			if (!fds.at[i].revents)
				continue;
			close(list->at[i].server.socket);
			close(list->at[i].session.socket);
			list->at[i] = list->at[--list->len];
		}
		struct watch_request request;
		int passed[MAX_PASSED_FDS];
		if (!vec_last(&fds)->revents)
			continue;
		if (socket_receive_fds(parent, &request, sizeof(request), passed))
			vec_push(list, (struct watched){
					       { .pid = (pid_t)request.pid, .socket = passed[0] },
					       { request.id, passed[1] } });
		else if (vec_last(&fds)->revents & POLLHUP)
			return;
	}
}

static void resume_survivors(const char *mark)
{
	struct discovery discovery = { .mark = mark };
	auto_vec pid_list pids = { 0 };
	auto_vec pid_list found = { 0 };

	/* One round can miss a process that is just being born, or is in the middle of an exec. */
	for (int empty_rounds = 0; empty_rounds < 3;
	     empty_rounds = discovery.marked ? 0 : empty_rounds + 1) {
		found.len = 0;
		proc_list(&pids);
		discovery_scan(&discovery, &pids, &found);
		vec_each(pid, &found) {
			struct runtime runtime;
			struct error *err =
				runtime_open(*pid, NULL, &runtime) ?: runtime_resume(&runtime);
			if (err)
				discovery_forget(&discovery, *pid);
			error_free(err);
			runtime_close(&runtime);
		}
		poll(NULL, 0, SURVIVORS_INTERVAL_MS);
	}
}

static _Noreturn void run(int parent, const char *mark)
{
	watched_list list = { 0 };

	/* Stay out of signals to our parent's group, and hold none of its pipes open. */
	setsid();
	sigprocmask(SIG_SETMASK, &(sigset_t){ 0 }, NULL);
	prctl(PR_SET_NAME, "dntrace-guard");
	proc_close_all_but(parent);
	if (chdir("/") < 0) /* Keep no file system busy. */
		_exit(1);
	watch(parent, &list);
	stop_all(&list);
	if (mark)
		resume_survivors(mark);
	_exit(0);
}

struct error *session_cleanup_start(struct session_cleanup *cleanup_process, const char *mark)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(errno, "cannot create a socket");
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	cleanup_process->pid = fork();
	if (cleanup_process->pid < 0)
		return error_errno(errno, "cannot start a process");
	if (cleanup_process->pid == 0)
		run(theirs, mark);
	cleanup_process->mark = mark;
	cleanup_process->socket = take_fd(&ours);
	return NULL;
}

void session_cleanup_watch(const struct session_cleanup *cleanup_process,
			   const struct ipc_server *server, const struct session *session)
{
	struct watch_request request = { session->id, server->pid };

	if (!server->dials)
		socket_send_fds(cleanup_process->socket, &request, sizeof(request),
				(const int[]){ server->socket, session->socket }, 2);
}

void session_cleanup_stop(struct session_cleanup *cleanup_process)
{
	if (cleanup_process->pid <= 0)
		return;
	if (!cleanup_process->mark) {
		kill(cleanup_process->pid, SIGKILL);
		waitpid(cleanup_process->pid, NULL, 0);
	}
	close(cleanup_process->socket);
	cleanup_process->pid = 0;
}
