#include "diagnostics/session.h"

#include <errno.h>

#include "base/clock.h"

/* Starting runs the EventSources' managed callbacks, which can be slow on a busy machine. */
#define START_TIME (30 * SECOND)
#define FORMAT_NETTRACE 1
#define BUFFERING_BLOCKS 1
/* Modules, methods, and the maps from their code to their IL. */
#define RUNDOWN_METHODS_AND_MODULES 0x20018

static void put_ids(struct buf *body, const id_list *ids)
{
	buf_u32(body, ids->len);
	buf_bytes(body, ids->at, ids->len * sizeof(*ids->at));
}

static void put_tracepoints(struct buf *body, const struct session_provider *provider)
{
	const char *default_name = NULL;

	vec_each(tracepoint, &provider->tracepoints) {
		if (!tracepoint->ids.len)
			default_name = tracepoint->name;
	}
	ipc_put_string(body, default_name);
	buf_u32(body, provider->tracepoints.len - (default_name != NULL));
	vec_each(tracepoint, &provider->tracepoints) {
		if (tracepoint->ids.len) {
			ipc_put_string(body, tracepoint->name);
			put_ids(body, &tracepoint->ids);
		}
	}
}

static void encode(const struct session_request *request, enum ipc_command command,
		   struct buf *body)
{
	bool streamed = request->user_events_fd < 0;

	if (command >= IPC_COLLECT_TRACING_5)
		buf_u32(body, !streamed);
	if (streamed) {
		buf_u32(body, request->buffer_mb ?: DEFAULT_BUFFER_MB);
		buf_u32(body, FORMAT_NETTRACE);
	}
	if (command == IPC_COLLECT_TRACING_2) {
		buf_u8(body, request->rundown);
	} else {
		buf_u64(body, request->rundown ? RUNDOWN_METHODS_AND_MODULES : 0);
		if (streamed)
			buf_u8(body, request->stacks);
	}
	buf_u32(body, request->providers.len);
	vec_each(provider, &request->providers) {
		buf_u64(body, provider->keywords);
		buf_u32(body, provider->level);
		ipc_put_string(body, provider->name);
		ipc_put_string(body, provider->arguments);
		if (command >= IPC_COLLECT_TRACING_5) {
			buf_u8(body, provider->only_listed);
			put_ids(body, &provider->filter);
		}
		if (!streamed)
			put_tracepoints(body, provider);
	}
	if (command == IPC_COLLECT_TRACING_6)
		buf_u32(body, BUFFERING_BLOCKS);
}

static struct error *start_with(const struct runtime *runtime,
				const struct session_request *request, enum ipc_command command,
				struct session *ret)
{
	uint64_t deadline = clock_now() + (request->patience ?: START_TIME);
	auto_vec struct buf message = { 0 };
	auto_close int connection = -1;

	encode(request, command, &message);
	TRY(ipc_send(&runtime->server, command, &message, request->user_events_fd, deadline,
		     &connection));
	TRY(ipc_receive(&runtime->server, connection, deadline, &message));
	ret->id = cursor_peek(cursor_over(message.at, message.len), 0, sizeof(ret->id));
	if (!ret->id)
		return error_new("the runtime's reply has no session id");
	ret->socket = take_fd(&connection);
	return NULL;
}

const char *session_role_name(enum session_role role)
{
	static const char *const names[SESSION_ROLES] = { [SESSION_NAMES] = "names",
							  [SESSION_KERNEL] = "user_events",
							  [SESSION_STREAM] = "stream",
							  [SESSION_PLAIN_STREAM] =
								  "stackless stream",
							  [SESSION_RUNDOWN] = "rundown",
							  [SESSION_REQUESTS] = "requests",
							  [SESSION_AWAITS] = "await sites",
							  [SESSION_AWAIT_STACKS] = "await stacks",
							  [SESSION_EXCEPTIONS] = "exceptions",
							  [SESSION_COUNTERS] = "counters",
							  [SESSION_THINNED_STREAM] =
								  "thinned stream",
							  [SESSION_REFRESH] = "refresh",
							  [SESSION_COLLECTION] = "collection" };
	return names[role];
}

struct error *session_start(const struct runtime *runtime, const struct session_request *request,
			    struct session *ret)
{
	if (request->blocks)
		return start_with(runtime, request, IPC_COLLECT_TRACING_6, ret);
	if (runtime->major >= 9) {
		struct error *err = start_with(
			runtime, request,
			runtime->major >= 10 ? IPC_COLLECT_TRACING_5 : IPC_COLLECT_TRACING_4, ret);
		if (!err || err->errnum != ENOSYS || request->user_events_fd >= 0)
			return err;
		error_free(err); /* The runtime is a preview, or its version is unknown. */
	}
	return start_with(runtime, request, IPC_COLLECT_TRACING_2, ret);
}

struct error *session_request_stop(const struct ipc_server *server, uint64_t id, int *connection)
{
	auto_vec struct buf body = { 0 };

	buf_u64(&body, id);
	return ipc_send(server, IPC_STOP_TRACING, &body, -1,
			clock_now() + (server->dials ? RUNTIME_ANSWER_TIME : SECOND), connection);
}
