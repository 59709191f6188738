#include "record/sessions.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"

void sessions_queue_data(struct connection *connection, enum session_role role, const void *bytes,
			 size_t len)
{
	struct message *message = message_for_process(
		MESSAGE_STREAM,
		(struct process_message){
			.serial = connection->serial, .time = connection->cut_at, .role = role },
		len);

	memcpy(message->data, bytes, len);
	queue_push(connection->shared->queue, message);
}

/* shutdown() also ends the cleanup process's copy of the socket. */
void sessions_close(struct connection *connection, enum session_role role)
{
	int *socket = &connection->sessions[role].socket;

	if (*socket < 0)
		return;
	log_debug(DEBUG_ATTACH, "process %d: the %s session has ended", connection->pid,
		  session_role_name(role));
	shutdown(*socket, SHUT_RDWR);
	close_if_open(socket);
	event_counter_reset(&connection->counters[role]);
	if (role == SESSION_RUNDOWN)
		priority_restore(&connection->rundown_priority);
	if (role != SESSION_KERNEL)
		sessions_queue_data(connection, role, "", 0);
}

static bool has_sent(struct connection *connection)
{
	return connection->is_running |=
	       poll(&(struct pollfd){ connection->sessions[SESSION_NAMES].socket, POLLIN, 0 }, 1,
		    0) > 0;
}

void sessions_request_stop(struct connection *connection, enum session_role role)
{
	if (connection->sessions[role].socket < 0 || connection->stop_sent[role])
		return;
	connection->stop_sent[role] = true;
	log_debug(DEBUG_ATTACH, "process %d: stopping the %s session", connection->pid,
		  session_role_name(role));
	if (!connection->is_running && !has_sent(connection)) { /* see session_request_stop() */
		sessions_close(connection, role);
		return;
	}
	struct ipc_server server = connection->target.runtime.server;
	server.give_up_at = NULL;
	/* This fails if the process is ending, and then its streams end by themselves. */
	error_free(session_request_stop(&server, connection->sessions[role].id,
					&connection->stop_sockets[role]));
}

struct error *sessions_start(struct connection *connection, enum session_role role, bool use_kernel)
{
	__attribute__((cleanup(session_request_deinit))) struct session_request request;

	transport_request(connection->shared->transport, &connection->target.runtime, role,
			  use_kernel, &request);
	/* A window of exceptions needs only their throws. */
	if (role == SESSION_EXCEPTIONS && connection->budget.exceptions == EXCEPTIONS_WINDOW)
		request.providers.at->level = LEVEL_ERROR;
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

void sessions_queue_builtin(struct connection *connection, enum builtin_event builtin,
			    const union field_value *values)
{
	queue_push(connection->shared->queue,
		   message_from_builtin(builtin, clock_now(), connection->pid, 0, values));
}

struct error *sessions_restart(struct connection *connection, enum session_role role)
{
	connection->stop_sent[role] = false;
	close_if_open(&connection->stop_sockets[role]);
	return sessions_start(connection, role, sessions_is_open(connection, SESSION_KERNEL));
}
