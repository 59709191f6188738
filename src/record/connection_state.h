/* connection_state.h - the data that connection.c, thinning.c and sessions.c share. */
#pragma once

#include "diagnostics/priority.h"
#include "diagnostics/session_cleanup.h"
#include "pipeline/queue.h"
#include "record/await_windows.h"
#include "record/budget.h"
#include "record/event_counter.h"
#include "record/request_throttle.h"
#include "record/target.h"
#include "record/transport.h"

enum connection_state { CONNECTION_STARTING, CONNECTION_RECORDING, CONNECTION_ENDED };

/* What all the connections of a recording share. */
struct connection_context {
	const struct transport *transport;
	const struct session_cleanup *cleanup_process;
	struct queue *queue;
	bool in_background;
	int changed_fd; /* An eventfd, which a connection writes to when its state changes. */
};

/* What a runtime has sent since we asked it to stop. */
struct stop_progress {
	uint64_t since, bytes;
	uint64_t progress_at, bytes_at_progress;
	bool is_limited; /* The deadline comes sooner than silence alone would bring it. */
};

struct connection {
	/*
	 * The caller sets `shared`, `pid`, `serial`, `reached_target` and `is_starting`, and zeroes
	 * the rest.
	 */
	const struct connection_context *shared;
	uint64_t serial;
	/* The target if its runtime is already reached; with NULL, the thread finds it. */
	const struct target *reached_target;
	pid_t pid;
	bool is_starting; /* It is passed to target_find_runtime(). */

	_Atomic enum connection_state state;
	/*
	 * `failure`, `target`, `transport_text` and `attached_at` are valid once the state has left
	 * CONNECTION_STARTING.
	 */
	struct error *failure; /* Why the start failed, or NULL. The caller may take it over. */
	struct target target;
	char *transport_text; /* NULL unless the sessions have started */
	uint64_t attached_at;

	/* When we hung up on a runtime that was still sending, or 0. Valid once it has ended. */
	uint64_t cut_at;
	struct stop_progress stop;

	_Atomic uint64_t give_up_at; /* Set by connection_stop(); see `struct ipc_server`. */
	int stop_fd;
	atomic_bool owes_collection; /* Another thread sets it, and the connection clears it. */
	bool has_execd;	 /* The streams ended because of an exec. Valid once it has ended. */
	bool is_running; /* We have resumed the runtime, or it has begun to send. */
	/* Since when a rundown has been waiting for the runtime to finish starting, or 0. */
	uint64_t rundown_due_since;
	pthread_t thread;
	uint8_t *buffer;
	size_t received; /* The bytes read in this round of the thread's loop. */
	struct session sessions[SESSION_ROLES];
	struct request_throttle throttle;
	struct await_windows await_windows;
	struct budget budget;
	struct event_counter counters[SESSION_ROLES];
	struct raised_priority rundown_priority;
	enum thinning_step noted_exceptions, noted_stacks; /* what the trace has been told */
	bool needs_refresh;
	bool noted_pause, noted_dropping, noted_excess;
	int stop_sockets[SESSION_ROLES];
	bool stop_sent[SESSION_ROLES];
	bool noted_coverage[COVERAGE_AWAITS]; /* A notice has told of the step down to it. */
};
