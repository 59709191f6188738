#include "record/connection.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "diagnostics/discovery.h"
#include "record/sessions.h"
#include "record/thinning.h"

#define READ_SIZE (256 * KIB)
#define STREAMS_LIMIT (QUEUE_LIMIT / 4)
/*
 * After the stop, we hang up on a runtime that is silent for SILENCE_AT_STOP, or takes longer than
 * PROGRESS_TIME over PROGRESS_BYTES. One that is faster gets LONGEST_STOP, and may send what its
 * buffers hold and LARGEST_RUNDOWN.
 */
#define SILENCE_AT_STOP (3 * SECOND)
#define PROGRESS_TIME (6 * SECOND)
#define PROGRESS_BYTES (256 * KIB)
#define LONGEST_STOP (60 * SECOND)
#define LARGEST_RUNDOWN (512 * MIB)
/* How long we still wait for a runtime that has yet to answer when the recording ends. */
#define REPLY_TIMEOUT_AT_STOP SECOND
#define STAGE_INTERVAL_MS 20
/* How long an exec or an exit may take, from the moment that it closes the streams. */
#define EXEC_TIME (2 * SECOND)
/*
 * A quiet runtime sends many small pieces. In the background, we pause after a small read, so that
 * the next read takes many pieces at once.
 */
#define SMALL_READ (16 * KIB)
#define SMALL_READ_PAUSE_MS 100

static void set_state(struct connection *connection, enum connection_state state)
{
	connection->state = state;
	eventfd_write(connection->shared->changed_fd, 1);
}

static struct error *start_sessions(struct connection *connection)
{
	const struct transport *transport = connection->shared->transport;
	auto_free char *why = transport->why_streamed ? xstrdup(transport->why_streamed) : NULL;
	const struct runtime *runtime = &connection->target.runtime;

	TRY(transport_check(transport, runtime));
	TRY(sessions_start(connection, SESSION_NAMES, false));
	struct error *err = !transport_uses_kernel(transport) ?
				    NULL :
			    transport_suits_kernel(runtime) ?:
				    sessions_start(connection, SESSION_KERNEL, true);
	if (err &&
	    (transport->config->transport == TRANSPORT_USER_EVENTS || err->errnum == ETIMEDOUT))
		return err;
	if (err) {
		free(why);
		why = error_text(err);
		error_free(err);
	}
	bool use_kernel = connection->sessions[SESSION_KERNEL].socket >= 0;
	TRY(sessions_start(connection, SESSION_STREAM, use_kernel));
	TRY(sessions_start(connection, SESSION_PLAIN_STREAM, use_kernel));
	TRY(sessions_start(connection, SESSION_EXCEPTIONS, use_kernel));
	TRY(thinning_start_requests(connection));

	const char *name = use_kernel ? "user-events" : "stream";
	connection->transport_text = why ? xasprintf("%s (%s)", name, why) : xstrdup(name);
	log_debug(DEBUG_ATTACH, "process %d: the transport is %s", connection->pid,
		  connection->transport_text);
	auto_vec struct buf payload = { 0 };
	struct record record =
		target_runtime_record(&connection->target, name, clock_now(), &payload);
	queue_push(connection->shared->queue, message_from_record(&record));
	return NULL;
}

static bool is_ready_for_rundown(const struct connection *connection)
{
	if (!connection->target.foreign)
		return runtime_stage(connection->pid) == RUNTIME_STARTED;
	return connection->shared->transport->config->resumes &&
	       clock_now() - connection->rundown_due_since > RUNTIME_START_UP;
}

/*
 * Runs the rundown, if one is due and the runtime is ready. The names session has started by now,
 * so every method is reported by one or the other.
 */
static void try_rundown(struct connection *connection)
{
	if (!connection->rundown_due_since || !is_ready_for_rundown(connection))
		return;
	connection->rundown_due_since = 0;
	connection->is_running = true;
	struct error *err = sessions_start(connection, SESSION_RUNDOWN, false);
	if (err)
		sessions_queue_data(connection, SESSION_RUNDOWN, "", 0);
	error_free(err);
	if (!err && !connection->target.foreign)
		connection->rundown_priority = priority_raise(connection->pid);
	sessions_request_stop(connection, SESSION_RUNDOWN);
}

static void read_stream(struct connection *connection, enum session_role role)
{
	ssize_t n = read(connection->sessions[role].socket, connection->buffer, READ_SIZE);

	connection->is_running |= n > 0;
	connection->received += MAX(n, 0);
	connection->stop.bytes += connection->stop.since ? MAX(n, 0) : 0;
	if (n > 0)
		thinning_count(connection, role, connection->buffer, n);
	if (n > 0 && role != SESSION_KERNEL)
		sessions_queue_data(connection, role, connection->buffer, n);
	else if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
		sessions_close(connection, role);
}

static void read_ready_streams(void *context)
{
	struct connection *connection = context;
	struct pollfd fds[SESSION_ROLES];

	for (uint64_t end = clock_now() + 5 * MILLISECOND; clock_now() < end;) {
		for (enum session_role role = 0; role < SESSION_ROLES; role++)
			fds[role] = (struct pollfd){ connection->sessions[role].socket, POLLIN, 0 };
		if (connection->shared->queue->bytes > QUEUE_LIMIT ||
		    poll(fds, SESSION_ROLES, 0) <= 0)
			return;
		for (enum session_role role = 0; role < SESSION_ROLES; role++) {
			if (fds[role].revents)
				read_stream(connection, role);
		}
	}
}

/* Returns when to hang up on a runtime that is being stopped, and has just been heard from. */
static uint64_t renew_deadline(struct connection *connection)
{
	uint64_t buffer_mb = connection->shared->transport->config->buffer_mb ?: DEFAULT_BUFFER_MB;
	struct stop_progress *stop = &connection->stop;
	uint64_t now = clock_now();

	if (!stop->since || stop->bytes - stop->bytes_at_progress >= PROGRESS_BYTES) {
		stop->since = stop->since ?: now;
		stop->progress_at = now;
		stop->bytes_at_progress = stop->bytes;
	}
	uint64_t limit = stop->bytes > 2 * buffer_mb * MIB + LARGEST_RUNDOWN ?
				 now :
				 MIN(stop->progress_at + PROGRESS_TIME, stop->since + LONGEST_STOP);
	stop->is_limited = limit < now + SILENCE_AT_STOP;
	return MIN(limit, now + SILENCE_AT_STOP);
}

/*
 * Waits for input once, and handles it. Sets `*deadline` once the sessions are stopping. Returns
 * false when there is nothing left to wait for.
 */
static bool poll_sessions(struct connection *connection, uint64_t *deadline)
{
	struct pollfd fds[2 * SESSION_ROLES + 1];
	/*
	 * While the queue is backed up, leave events in the runtime's buffer; it tells us of any
	 * that it drops. But the runtime holds a lock while a session stops, so then we read all
	 * that it has.
	 */
	bool backlog = !*deadline && connection->shared->queue->bytes > STREAMS_LIMIT, busy = false;

	for (enum session_role role = 0; role < SESSION_ROLES; role++) {
		bool paused = backlog && !connection->stop_sent[role] && role != SESSION_NAMES &&
			      role != SESSION_KERNEL && role != SESSION_RUNDOWN;
		fds[role] = (struct pollfd){ paused ? -1 : connection->sessions[role].socket,
					     POLLIN, 0 };
		fds[SESSION_ROLES + role] =
			(struct pollfd){ connection->stop_sockets[role], POLLIN, 0 };
		busy |= connection->sessions[role].socket >= 0;
	}
	struct pollfd *stop = &fds[ARRAY_SIZE(fds) - 1];
	*stop = (struct pollfd){ *deadline ? -1 : connection->stop_fd, POLLIN, 0 };
	if (!busy)
		return false;
	int ready =
		poll(fds, ARRAY_SIZE(fds),
		     backlog   ? 5 :
		     *deadline ? clock_timeout(*deadline) :
		     connection->rundown_due_since ||
				     connection->shared->transport->config->ends_with_collection ?
				 STAGE_INTERVAL_MS :
				 clock_timeout(thinning_deadline(connection)));
	if (!*deadline)
		try_rundown(connection);
	/* The names session stops last, so that it covers all the other sessions' events. */
	for (int role = SESSION_ROLES - 1; role >= 0; role--) {
		if (fds[role].revents && connection->sessions[role].socket >= 0)
			read_stream(connection, role);
		if (fds[SESSION_ROLES + role].revents) {
			close_if_open(&connection->stop_sockets[role]);
			if (role == SESSION_KERNEL) /* The runtime never closes this socket. */
				sessions_close(connection, role);
		}
		if (stop->revents)
			sessions_request_stop(connection, role);
	}
	if (stop->revents || (*deadline && ready))
		*deadline = renew_deadline(connection);
	if (!*deadline && connection->sessions[SESSION_NAMES].socket >= 0)
		thinning_update(connection);
	return !*deadline || clock_now() < *deadline;
}

/* The runtime replies once the collection is over. Before .NET 10, there are no objects to follow.
 */
static void collect_if_asked(struct connection *connection)
{
	if (!connection->owes_collection)
		return;
	if (connection->target.runtime.major >= 10 &&
	    sessions_is_open(connection, SESSION_STREAM)) {
		error_free(sessions_start(connection, SESSION_COLLECTION, false));
		sessions_request_stop(connection, SESSION_COLLECTION);
	}
	connection->owes_collection = false;
}

static struct error *find_runtime(struct connection *connection)
{
	if (connection->reached_target) {
		connection->target = *connection->reached_target;
		connection->target.runtime.server.give_up_at = &connection->give_up_at;
		return NULL;
	}
	TRY(target_open(connection->pid, &connection->target));
	return target_find_runtime(&connection->target, connection->is_starting,
				   &connection->give_up_at);
}

static void attach(struct connection *connection)
{
	const struct connection_context *shared = connection->shared;
	const struct record_config *config = shared->transport->config;
	/* A runtime that we launched runs no managed code until we resume it. */
	bool suspended = process_has_mark(connection->pid, shared->cleanup_process->mark);
	struct process_message info = { .serial = connection->serial,
					.time = clock_now(),
					.from_birth = suspended,
					.with_rundown = !suspended && !config->no_rundown };

	connection->attached_at = info.time;
	queue_push(shared->queue, message_for_process(MESSAGE_ATTACH, info, 0));
	struct error *err = start_sessions(connection);
	if (!err && !suspended && !connection->target.foreign &&
	    runtime_stage(connection->pid) == RUNTIME_UNBORN) {
		info.with_rundown = false;
		info.from_birth = true;
		queue_push(shared->queue, message_for_process(MESSAGE_ATTACH, info, 0));
	}
	if (!err)
		thinning_begin(connection, suspended);
	if (suspended || config->resumes) {
		struct error *refusal = runtime_resume(&connection->target.runtime);
		connection->is_running = !refusal;
		error_free(refusal);
	}
	if (err) {
		connection->failure = error_wrap(
			err, "cannot start an EventPipe session in process %d", connection->pid);
		info.with_rundown = info.from_birth = false;
		queue_push(shared->queue, message_for_process(MESSAGE_ATTACH, info, 0));
		connection_stop(connection);
		return;
	}
	/* The sessions run even if the runtime refuses this or is slow to answer. */
	if (!suspended)
		error_free(runtime_await_sessions(&connection->target.runtime));
	set_state(connection, CONNECTION_RECORDING);
	connection->rundown_due_since = info.with_rundown ? clock_now() : 0;
	try_rundown(connection);
}

/* Returns `program` of `struct proc_stat`. It is 0 in the middle of an exec or an exit. */
static uint64_t current_program(const struct connection *connection)
{
	struct proc_stat stat;

	return !connection->target.foreign && proc_stat(connection->pid, &stat) &&
			       stat.program > 1 ?
		       stat.program :
		       0;
}

/* Returns true if the process, whose streams have just ended, goes on as another program. */
static bool has_replaced(const struct connection *connection, uint64_t program)
{
	uint64_t deadline = clock_now() + EXEC_TIME, current;

	while (!(current = current_program(connection)) && !connection->give_up_at &&
	       !target_has_ended(&connection->target) && clock_now() < deadline)
		poll(NULL, 0, 1);
	return current && current != program && !target_has_ended(&connection->target);
}

static void *run(void *context)
{
	struct connection *connection = context;
	auto_free uint8_t *buffer = xmalloc(READ_SIZE);
	uint64_t deadline = 0;

	connection->buffer = buffer;
	connection->failure = find_runtime(connection);
	connection->target.runtime.server.while_waiting = read_ready_streams;
	connection->target.runtime.server.context = connection;
	uint64_t program = current_program(connection);
	if (!connection->failure && connection->target.has_runtime)
		attach(connection);
	while (poll_sessions(connection, &deadline)) {
		collect_if_asked(connection);
		/*
		 * Never pause during a rundown: the runtime holds a lock until that has been read.
		 */
		if (connection->shared->in_background && connection->received < SMALL_READ &&
		    !deadline && !connection->rundown_due_since &&
		    connection->budget.exceptions != EXCEPTIONS_WINDOW &&
		    connection->sessions[SESSION_RUNDOWN].socket < 0)
			poll(&(struct pollfd){ connection->stop_fd, POLLIN, 0 }, 1,
			     SMALL_READ_PAUSE_MS);
		connection->received = 0;
	}
	if (connection->rundown_due_since)
		sessions_queue_data(connection, SESSION_RUNDOWN, "", 0);
	for (enum session_role role = 0; role < SESSION_ROLES; role++) {
		if (connection->stop.is_limited && connection->sessions[role].socket >= 0)
			connection->cut_at = clock_now();
		sessions_close(connection, role);
		close_if_open(&connection->stop_sockets[role]);
	}
	connection->has_execd =
		connection->transport_text && program && has_replaced(connection, program);
	set_state(connection, CONNECTION_ENDED);
	return NULL;
}

struct error *connection_start(struct connection *connection)
{
	for (enum session_role role = 0; role < SESSION_ROLES; role++)
		connection->sessions[role].socket = connection->stop_sockets[role] = -1;
	connection->stop_fd = eventfd(0, EFD_CLOEXEC);
	int errnum = connection->stop_fd < 0 ?
			     errno :
			     pthread_create(&connection->thread, NULL, run, connection);
	if (!errnum)
		return NULL;
	close_if_open(&connection->stop_fd);
	return error_errno(errnum, "cannot start a thread");
}

void connection_stop(struct connection *connection)
{
	if (!connection->give_up_at)
		connection->give_up_at = clock_now() + REPLY_TIMEOUT_AT_STOP;
	eventfd_write(connection->stop_fd, 1);
}

void connection_join(struct connection *connection)
{
	pthread_join(connection->thread, NULL);
	close_if_open(&connection->stop_fd);
}

void connection_deinit(struct connection *connection)
{
	if (!connection->reached_target && connection->target.pid)
		target_close(&connection->target);
	error_free(connection->failure);
	free(connection->transport_text);
}
