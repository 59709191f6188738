/*
 * connection.h - our EventPipe sessions with one runtime, served by a thread of their own.
 *
 * The thread finds the runtime, starts the sessions, runs one rundown, passes their streams on to
 * the queue, and stops them. A runtime that is slow or stuck therefore holds up nothing else.
 */
#pragma once

#include "record/connection_state.h"

struct error *connection_start(struct connection *connection);
/*
 * Asks the thread to stop the sessions. The thread ends when their streams have ended, or have been
 * silent or unfinished for too long.
 */
void connection_stop(struct connection *connection);
void connection_join(struct connection *connection);
/* Call this after connection_join(). */
void connection_deinit(struct connection *connection);
