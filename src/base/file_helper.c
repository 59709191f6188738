#include "base/file_helper.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"

#define ROUND (25 * MILLISECOND)
/* A round in which the helper is waiting for a CPU counts this many times less. */
#define RUNNABLE_DISCOUNT 20
/* How long a call waits for the resident helper, before it starts one of its own. */
#define TURN_WAIT (100 * MILLISECOND)
#define MAX_STUCK 256
#define MAX_WARNINGS 256

struct request {
	file_function *function;
	_Alignas(uint64_t) uint8_t argument[FILE_CALL_ARGUMENT_SIZE];
};

struct helper {
	pid_t pid; /* 0 if there is no helper */
	int socket;
	uint64_t key[2]; /* That of the call in which it is stuck. */
};

enum outcome { ANSWERED, BROKEN, STUCK };

static struct helpers {
	pthread_mutex_t turn; /* It is held for a whole call to `resident`. */
	struct helper resident;
	pthread_mutex_t lock; /* It guards the lists, and is never held for long. */
	VEC(struct helper) stuck;
	VEC(char *) warnings;
} helpers = { .turn = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER };

void fd_list_close(fd_list *fds)
{
	vec_each(fd, fds)
		close_if_open(fd);
	vec_free(fds);
}

/* Replies with a message for each descriptor, and then one without any that holds the result. */
static bool serve_request(int socket)
{
	auto_close_all fd_list out = { 0 };
	struct request request;
	int fds[MAX_PASSED_FDS];

	while (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, -1) <= 0)
		continue;
	if (!socket_receive_fds(socket, &request, sizeof(request), fds))
		return false;
	int64_t result = request.function(fds, request.argument, &out);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close_if_open(&fds[i]);
	vec_each(fd, &out) {
		if (!socket_send_fds(socket, &result, sizeof(result), fd, 1))
			return false;
	}
	return socket_send_fds(socket, &result, sizeof(result), NULL, 0);
}

static void end_helper(struct helper *helper)
{
	if (!helper->pid)
		return;
	kill(helper->pid, SIGKILL);
	waitpid(helper->pid, NULL, 0);
	close(helper->socket);
	helper->pid = 0;
}

static void end_helpers(void)
{
	if (pthread_mutex_trylock(&helpers.turn) == 0)
		end_helper(&helpers.resident);
	/* These may outlast the signal, so they are not waited for. */
	pthread_mutex_lock(&helpers.lock);
	vec_each(helper, &helpers.stuck)
		kill(helper->pid, SIGKILL);
	pthread_mutex_unlock(&helpers.lock);
}

/* A child of ours does not share our helpers. */
static void forget_helpers(void)
{
	helpers = (struct helpers){ .turn = PTHREAD_MUTEX_INITIALIZER,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
}

static void register_handlers(void)
{
	atexit(end_helpers);
	pthread_atfork(NULL, NULL, forget_helpers);
}

static bool start_helper(struct helper *helper)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int ends[2];

	pthread_once(&once, register_handlers);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	pid_t pid = fork();
	if (pid == 0) {
		sigset_t all;
		sigfillset(&all);
		sigprocmask(SIG_SETMASK, &all, NULL); /* It has to outlast a Ctrl+C. */
		prctl(PR_SET_NAME, "dntrace-files");
		close(ours);
		proc_close_all_but(theirs);
		while (serve_request(theirs))
			continue;
		_exit(0);
	}
	if (pid > 0)
		*helper = (struct helper){ .pid = pid, .socket = take_fd(&ours) };
	return pid > 0;
}

/* The time is counted in rounds, so that time in which we were stopped does not count. */
static bool await_reply(const struct helper *helper, uint64_t patience)
{
	for (uint64_t waited = 0; waited < patience;) {
		struct proc_stat stat;
		if (poll(&(struct pollfd){ helper->socket, POLLIN, 0 }, 1, ROUND / MILLISECOND) > 0)
			return true;
		bool can_run = proc_stat(helper->pid, &stat) && stat.state == 'R';
		waited += can_run ? ROUND / RUNNABLE_DISCOUNT : ROUND;
	}
	return false;
}

static enum outcome exchange(const struct helper *helper, const struct file_call *call,
			     int64_t *result, fd_list *out)
{
	struct request request = { .function = call->function };

	if (call->size)
		memcpy(request.argument, call->argument, call->size);
	if (!socket_send_fds(helper->socket, &request, sizeof(request), call->fds, call->fd_count))
		return BROKEN;
	for (int fds[MAX_PASSED_FDS]; await_reply(helper, call->patience);) {
		if (!socket_receive_fds(helper->socket, result, sizeof(*result), fds))
			return BROKEN;
		if (fds[0] < 0)
			return ANSWERED;
		vec_push(out, fds[0]);
	}
	return STUCK;
}

/* Returns true if a call with this key would get stuck. It ends the helpers that have got free. */
static bool is_stuck(const uint64_t key[2])
{
	auto_vec VEC(struct helper) freed = { 0 };
	bool found = false;

	pthread_mutex_lock(&helpers.lock);
	for (size_t i = helpers.stuck.len; i--;) {
		struct helper *helper = &helpers.stuck.at[i];
		if (poll(&(struct pollfd){ helper->socket, POLLIN, 0 }, 1, 0) > 0) {
			vec_push(&freed, *helper);
			*helper = helpers.stuck.at[--helpers.stuck.len];
		} else {
			found |= memcmp(helper->key, key, sizeof(helper->key)) == 0;
		}
	}
	found |= helpers.stuck.len >= MAX_STUCK;
	pthread_mutex_unlock(&helpers.lock);
	vec_each(helper, &freed)
		end_helper(helper);
	return found;
}

static void leave_stuck(struct helper *helper, const struct file_call *call)
{
	bool is_new = true;

	memcpy(helper->key, call->key, sizeof(helper->key));
	pthread_mutex_lock(&helpers.lock);
	vec_each(other, &helpers.stuck)
		is_new &= memcmp(other->key, call->key, sizeof(other->key)) != 0;
	vec_push(&helpers.stuck, *helper);
	if (call->warning && is_new && helpers.warnings.len < MAX_WARNINGS)
		vec_push(&helpers.warnings, xstrdup(call->warning));
	pthread_mutex_unlock(&helpers.lock);
	helper->pid = 0;
}

static enum outcome call_helper(struct helper *helper, const struct file_call *call,
				int64_t *result, fd_list *out)
{
	if (!helper->pid && !start_helper(helper))
		return BROKEN;
	enum outcome outcome = exchange(helper, call, result, out);
	if (outcome == STUCK)
		leave_stuck(helper, call);
	else if (outcome == BROKEN)
		end_helper(helper);
	if (outcome != ANSWERED)
		fd_list_close(out);
	return outcome;
}

int64_t file_helper_call(const struct file_call *call, fd_list *out)
{
	uint64_t deadline = clock_read(CLOCK_REALTIME) + TURN_WAIT;
	auto_close_all fd_list unwanted = { 0 };
	struct helper own = { 0 };
	int64_t result = 0;

	if (is_stuck(call->key))
		return -ETIMEDOUT;
	out = out ?: &unwanted;
	bool has_turn =
		pthread_mutex_timedlock(&helpers.turn,
					&(struct timespec){ (time_t)(deadline / SECOND),
							    (long)(deadline % SECOND) }) == 0;
	enum outcome outcome = call_helper(has_turn ? &helpers.resident : &own, call, &result, out);
	if (has_turn)
		pthread_mutex_unlock(&helpers.turn);
	end_helper(&own);
	if (outcome == BROKEN)
		return call->function(call->fds, call->argument, out);
	return outcome == STUCK ? -ETIMEDOUT : result;
}

size_t file_helper_stuck_count(void)
{
	pthread_mutex_lock(&helpers.lock);
	size_t count = helpers.stuck.len;
	pthread_mutex_unlock(&helpers.lock);
	return count;
}

char *file_helper_take_warning(void)
{
	char *warning = NULL;

	pthread_mutex_lock(&helpers.lock);
	if (helpers.warnings.len) {
		warning = helpers.warnings.at[0];
		memmove(helpers.warnings.at, helpers.warnings.at + 1,
			--helpers.warnings.len * sizeof(warning));
	}
	pthread_mutex_unlock(&helpers.lock);
	return warning;
}
