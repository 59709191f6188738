#include "record/connection.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "diagnostics/discovery.h"
#include "kernel/cgroup.h"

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

/* Before .NET 9, a runtime walks the stack for every event, which makes it this much dearer. */
#define STACK_WALK_FACTOR 4

static void set_state(struct connection *connection, enum connection_state state)
{
	connection->state = state;
	eventfd_write(connection->shared->changed_fd, 1);
}

static void queue_stream_data(struct connection *connection, enum session_role role,
			      const void *bytes, size_t len)
{
	struct message *message = message_for_process(
		MESSAGE_STREAM,
		(struct process_message){
			.serial = connection->serial, .time = connection->cut_at, .role = role },
		len);

	memcpy(message->data, bytes, len);
	queue_push(connection->shared->queue, message);
}

/* Closes a session's stream. shutdown() also ends the cleanup process's copy of the socket. */
static void close_session(struct connection *connection, enum session_role role)
{
	int *socket = &connection->sessions[role].socket;

	if (*socket < 0)
		return;
	log_debug(DEBUG_ATTACH, "process %d: the %s session has ended", connection->pid,
		  session_role_name(role));
	shutdown(*socket, SHUT_RDWR);
	close_if_open(socket);
	if (session_role_coverage(role))
		event_counter_reset(&connection->counters[session_role_coverage(role)]);
	if (role != SESSION_KERNEL)
		queue_stream_data(connection, role, "", 0);
}

static bool has_sent(struct connection *connection)
{
	return connection->is_running |=
	       poll(&(struct pollfd){ connection->sessions[SESSION_NAMES].socket, POLLIN, 0 }, 1,
		    0) > 0;
}

static void request_stop(struct connection *connection, enum session_role role)
{
	if (connection->sessions[role].socket < 0 || connection->stop_sent[role])
		return;
	connection->stop_sent[role] = true;
	log_debug(DEBUG_ATTACH, "process %d: stopping the %s session", connection->pid,
		  session_role_name(role));
	if (!connection->is_running && !has_sent(connection)) { /* see session_request_stop() */
		close_session(connection, role);
		return;
	}
	struct ipc_server server = connection->target.runtime.server;
	server.give_up_at = NULL;
	/* This fails if the process is ending, and then its streams end by themselves. */
	error_free(session_request_stop(&server, connection->sessions[role].id,
					&connection->stop_sockets[role]));
}

static struct error *start_session(struct connection *connection, enum session_role role,
				   bool use_kernel)
{
	__attribute__((cleanup(session_request_deinit))) struct session_request request;

	transport_request(connection->shared->transport, &connection->target.runtime, role,
			  use_kernel, &request);
	if (!request.providers.len)
		return NULL;
	vec_each(provider, &request.providers)
		log_debug(DEBUG_ATTACH, "process %d: the %s session asks for %s:0x%lx:%u",
			  connection->pid, session_role_name(role), provider->name,
			  provider->keywords, provider->level);
	TRY(log_failure(
		DEBUG_ATTACH,
		session_start(&connection->target.runtime, &request, &connection->sessions[role]),
		"process %d: the %s session does not start", connection->pid,
		session_role_name(role)));
	log_debug(DEBUG_ATTACH, "process %d: the %s session has started", connection->pid,
		  session_role_name(role));
	if (role != SESSION_KERNEL)
		session_cleanup_watch(connection->shared->cleanup_process,
				      &connection->target.runtime.server,
				      &connection->sessions[role]);
	return NULL;
}

static void queue_builtin(struct connection *connection, enum builtin_event builtin,
			  const union field_value *values)
{
	queue_push(connection->shared->queue,
		   message_from_builtin(builtin, clock_now(), connection->pid, 0, values));
}

/* Starts a session again that may have run before. */
static struct error *restart_session(struct connection *connection, enum session_role role)
{
	connection->stop_sent[role] = false;
	close_if_open(&connection->stop_sockets[role]);
	return start_session(connection, role, false);
}

/*
 * Starts and stops the sessions of requests until they give the throttle's coverage. The trace says
 * that it has more only once that is so, and that it has less before that is so.
 */
static struct error *apply_coverage(struct connection *connection)
{
	static const enum session_role roles[] = { SESSION_AWAITS, SESSION_REQUESTS };
	enum request_coverage coverage = connection->throttle.coverage;

	for (const enum session_role *role = roles; role < roles + ARRAY_SIZE(roles); role++) {
		if (session_role_coverage(*role) > coverage ||
		    connection->sessions[*role].socket >= 0)
			continue;
		TRY(restart_session(connection, *role));
	}
	queue_builtin(connection, BUILTIN_REQUEST_COVERAGE, VALUES(NUMBER(coverage)));
	for (const enum session_role *role = roles; role < roles + ARRAY_SIZE(roles); role++) {
		if (session_role_coverage(*role) > coverage)
			request_stop(connection, *role);
	}
	return NULL;
}

static bool wants_await_stacks(const struct connection *connection)
{
	return connection->throttle.coverage == COVERAGE_AWAITS &&
	       connection->sessions[SESSION_AWAITS].socket >= 0;
}

/* Starts or stops the session of await stacks. If that fails, awaits only lack their lines. */
static void apply_await_windows(struct connection *connection)
{
	if (wants_await_stacks(connection))
		await_windows_update(&connection->await_windows, clock_now());
	if (!wants_await_stacks(connection) || !connection->await_windows.is_open)
		request_stop(connection, SESSION_AWAIT_STACKS);
	else if (connection->sessions[SESSION_AWAIT_STACKS].socket < 0)
		error_free(restart_session(connection, SESSION_AWAIT_STACKS));
}

static struct error *start_requests(struct connection *connection)
{
	const struct request_tracing *tracing =
		&connection->shared->transport->config->request_tracing;
	uint64_t factor = connection->target.runtime.major < 9 ? STACK_WALK_FACTOR : 1;
	enum request_coverage coverage = request_tracing_coverage(tracing);

	connection->throttle =
		(struct request_throttle){ .limit = (tracing->max_events + factor - 1) / factor,
					   .wanted = coverage,
					   .coverage = coverage,
					   .since = clock_now() };
	if (!tracing->sources.len)
		connection->throttle.limit = 0;
	return coverage ? apply_coverage(connection) : NULL;
}

/* Whether a session of requests has been asked to stop, and is still sending. */
static bool is_changing_coverage(const struct connection *connection)
{
	for (enum session_role role = 0; role < SESSION_ROLES; role++) {
		if (session_role_coverage(role) && connection->stop_sent[role] &&
		    connection->sessions[role].socket >= 0)
			return true;
	}
	return false;
}

static void throttle_requests(struct connection *connection)
{
	struct request_throttle *throttle = &connection->throttle;
	enum request_coverage before = throttle->coverage;

	if (is_changing_coverage(connection) || !request_throttle_update(throttle, clock_now()))
		return;
	if (throttle->coverage < before && !connection->noted_coverage[throttle->coverage]) {
		auto_free char *notice = request_throttle_notice(throttle, connection->pid);
		connection->noted_coverage[throttle->coverage] = true;
		queue_builtin(connection, BUILTIN_NOTICE, VALUES(TEXT(notice)));
	}
	struct error *err = apply_coverage(connection);
	/* The trace still has the lower coverage, and the next period tries again. */
	if (err)
		throttle->coverage = before;
	error_free(err);
}

static struct error *start_sessions(struct connection *connection)
{
	const struct transport *transport = connection->shared->transport;
	auto_free char *why = transport->why_streamed ? xstrdup(transport->why_streamed) : NULL;
	const struct runtime *runtime = &connection->target.runtime;

	TRY(transport_check(transport, runtime));
	TRY(start_session(connection, SESSION_NAMES, false));
	struct error *err = !transport_uses_kernel(transport) ?
				    NULL :
			    transport_suits_kernel(runtime) ?:
				    start_session(connection, SESSION_KERNEL, true);
	if (err &&
	    (transport->config->transport == TRANSPORT_USER_EVENTS || err->errnum == ETIMEDOUT))
		return err;
	if (err) {
		free(why);
		why = error_text(err);
		error_free(err);
	}
	bool use_kernel = connection->sessions[SESSION_KERNEL].socket >= 0;
	TRY(start_session(connection, SESSION_STREAM, use_kernel));
	TRY(start_session(connection, SESSION_PLAIN_STREAM, use_kernel));
	TRY(start_requests(connection));

	const char *name = use_kernel ? "user-events" : "stream";
	connection->transport_text = why ? xasprintf("%s (%s)", name, why) : xstrdup(name);
	log_debug(DEBUG_ATTACH, "process %d: the transport is %s", connection->pid,
		  connection->transport_text);
	auto_free char *service = runtime_service_name(runtime->server.pid);
	auto_free char *container = cgroup_container_id(runtime->server.pid);
	queue_builtin(connection, BUILTIN_RUNTIME,
		      VALUES(TEXT(runtime->version), TEXT(runtime->entry_assembly), TEXT(name),
			     TEXT(service), TEXT(container)));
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
	struct error *err = start_session(connection, SESSION_RUNDOWN, false);
	if (err)
		queue_stream_data(connection, SESSION_RUNDOWN, "", 0);
	error_free(err);
	request_stop(connection, SESSION_RUNDOWN);
}

static void read_stream(struct connection *connection, enum session_role role)
{
	ssize_t n = read(connection->sessions[role].socket, connection->buffer, READ_SIZE);

	connection->is_running |= n > 0;
	connection->received += MAX(n, 0);
	connection->stop.bytes += connection->stop.since ? MAX(n, 0) : 0;
	enum request_coverage coverage = session_role_coverage(role);
	uint64_t events = n > 0 && coverage ? event_counter_feed(&connection->counters[coverage],
								 connection->buffer, n) :
					      0;

	connection->throttle.events[coverage] += events;
	connection->await_windows.events += role == SESSION_AWAITS ? events : 0;
	if (n > 0 && role != SESSION_KERNEL)
		queue_stream_data(connection, role, connection->buffer, n);
	else if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
		close_session(connection, role);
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
		     connection->rundown_due_since || is_changing_coverage(connection) ?
				 STAGE_INTERVAL_MS :
				 clock_timeout(MIN(request_throttle_deadline(&connection->throttle),
						   wants_await_stacks(connection) ?
							   connection->await_windows.next :
							   UINT64_MAX)));
	if (!*deadline)
		try_rundown(connection);
	/* The names session stops last, so that it covers all the other sessions' events. */
	for (int role = SESSION_ROLES - 1; role >= 0; role--) {
		if (fds[role].revents && connection->sessions[role].socket >= 0)
			read_stream(connection, role);
		if (fds[SESSION_ROLES + role].revents) {
			close_if_open(&connection->stop_sockets[role]);
			if (role == SESSION_KERNEL) /* The runtime never closes this socket. */
				close_session(connection, role);
		}
		if (stop->revents)
			request_stop(connection, role);
	}
	if (stop->revents || (*deadline && ready))
		*deadline = renew_deadline(connection);
	if (!*deadline && connection->sessions[SESSION_NAMES].socket >= 0) {
		throttle_requests(connection);
		apply_await_windows(connection);
	}
	return !*deadline || clock_now() < *deadline;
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
	/* A process that has yet to run is quiet, so the awaits of its start get their lines. */
	connection->await_windows = await_windows_begin(clock_now(), suspended);
	if (!err)
		apply_await_windows(connection);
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
		/*
		 * Never pause during a rundown: the runtime holds a lock until that has been read.
		 */
		if (connection->shared->in_background && connection->received < SMALL_READ &&
		    !deadline && !connection->rundown_due_since &&
		    connection->sessions[SESSION_RUNDOWN].socket < 0)
			poll(&(struct pollfd){ connection->stop_fd, POLLIN, 0 }, 1,
			     SMALL_READ_PAUSE_MS);
		connection->received = 0;
	}
	if (connection->rundown_due_since)
		queue_stream_data(connection, SESSION_RUNDOWN, "", 0);
	for (enum session_role role = 0; role < SESSION_ROLES; role++) {
		if (connection->stop.is_limited && connection->sessions[role].socket >= 0)
			connection->cut_at = clock_now();
		close_session(connection, role);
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
