/*
 * thinning.h - start and stop a connection's sessions as the cost of their events demands.
 *
 * budget.h, request_throttle.h and await_windows.h decide, and this carries it out.
 */
#pragma once

#include "record/connection_state.h"

struct error *thinning_start_requests(struct connection *connection);
/* Call this once all sessions have started. `is_suspended` says that the runtime has yet to run. */
void thinning_begin(struct connection *connection, bool is_suspended);
/* Takes note of the bytes that a session has sent. */
void thinning_count(struct connection *connection, enum session_role role, const void *bytes,
		    size_t len);
/* Returns when thinning_update() is next due, or UINT64_MAX. It may be called earlier too. */
uint64_t thinning_deadline(const struct connection *connection);
void thinning_update(struct connection *connection);
