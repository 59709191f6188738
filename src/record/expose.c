#include "record/expose.h"

#include "base/clock.h"

#define STOP_TIME (5 * SECOND)

struct error *expose_start(struct expose_session *e, const struct record_config *config,
			   const struct target *target)
{
	*e = (struct expose_session){ .target = target, .session.socket = -1 };
	if (!target->has_runtime)
		return error_with(STATUS_TRACING, "process %d %s", target->pid,
				  target->why_no_runtime);
	struct error *err =
		transport_init(&e->transport, config, &target->runtime, &e->tracepoints);
	if (err)
		return err;
	__attribute__((cleanup(session_request_deinit))) struct session_request request;
	transport_request(&e->transport, &target->runtime, SESSION_KERNEL, true, &request);
	if (!request.providers.len)
		return error_with(STATUS_ARGUMENT,
				  "none of these events has a tracepoint to go to");
	err = session_start(&target->runtime, &request, &e->session);
	return err ? error_wrap(err, "cannot start a user_events session in process %d",
				target->pid) :
		     NULL;
}

void expose_stop(struct expose_session *e)
{
	auto_close int connection = -1;

	/*
	 * Stop the session explicitly: closing its socket would end it too, but only after we have
	 * exited. A session that has already ended must not be stopped.
	 */
	if (e->session.socket >= 0 && runtime_stage(e->target->pid) != RUNTIME_UNBORN &&
	    !poll(&(struct pollfd){ e->session.socket, POLLIN, 0 }, 1, 0)) {
		error_free(session_request_stop(&e->target->runtime.server, e->session.id,
						&connection));
		if (connection >= 0)
			poll(&(struct pollfd){ connection, POLLIN, 0 }, 1, STOP_TIME / MILLISECOND);
	}
	close_if_open(&e->session.socket);
	transport_deinit(&e->transport);
	perf_sources_free(&e->tracepoints);
}
