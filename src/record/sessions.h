/* sessions.h - start and stop the sessions of a connection, on its own thread. */
#pragma once

#include "record/connection_state.h"

/* It succeeds without starting anything if the session would have no provider. */
struct error *sessions_start(struct connection *connection, enum session_role role,
			     bool use_kernel);
/* Starts a session that may have run before. */
struct error *sessions_restart(struct connection *connection, enum session_role role);
/* Asks the runtime, once, to stop the session if it is open. Its stream then ends. */
void sessions_request_stop(struct connection *connection, enum session_role role);
void sessions_close(struct connection *connection, enum session_role role);

/* These two queue a message for the pipeline. No bytes stand for the end of a stream. */
void sessions_queue_data(struct connection *connection, enum session_role role, const void *bytes,
			 size_t len);
void sessions_queue_builtin(struct connection *connection, enum builtin_event builtin,
			    const union field_value *values);

static inline bool sessions_is_open(const struct connection *connection, enum session_role role)
{
	return connection->sessions[role].socket >= 0;
}
