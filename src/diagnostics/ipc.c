#include "diagnostics/ipc.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file_helper.h"
#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_SIZE 20
#define REPLY_OK 0x00ff
#define REPLY_FAILED 0xffff
#define UNKNOWN_COMMAND 0x80131385
#define ADVERTISE_MAGIC "ADVR_V1"
#define ADVERTISE_SIZE 34
#define POLL_INTERVAL_MS 50

static bool is_overdue(const struct ipc_server *server, uint64_t deadline)
{
	uint64_t give_up_at = server->give_up_at ? *server->give_up_at : 0;
	return clock_now() >= MIN(deadline, give_up_at ?: UINT64_MAX);
}

static struct error *await(const struct ipc_server *server, int fd, short events, uint64_t deadline)
{
	while (poll(&(struct pollfd){ fd, events, 0 }, 1,
		    MIN(clock_timeout(deadline), server->while_waiting ? 1 : POLL_INTERVAL_MS)) <=
	       0) {
		if (server->while_waiting)
			server->while_waiting(server->context);
		if (is_overdue(server, deadline))
			return error_errno(ETIMEDOUT, "the runtime does not answer");
	}
	return NULL;
}

static struct error *receive_exactly(const struct ipc_server *server, int fd, uint8_t *out,
				     size_t len, uint64_t deadline)
{
	while (len) {
		TRY(await(server, fd, POLLIN, deadline));
		ssize_t n = recv(fd, out, len, 0);
		if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
			return error_errno(ECONNRESET, "the runtime hung up");
		out += MAX(n, 0);
		len -= MAX(n, 0);
	}
	return NULL;
}

static pid_t peer_of(int fd)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0 ? -1 : peer.pid;
}

/* Connects `fds[0]` to the socket file `fds[1]`. The check of its permissions can hang. */
static int64_t connect_to_file(const int *fds, const void *argument, fd_list *out)
{
	/* A path through the descriptor is short, and nobody can swap the file behind it. */
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", fds[1]);
	return connect(fds[0], (struct sockaddr *)&address, sizeof(address)) < 0 ? -errno : 0;
}

static struct error *connect_to_socket(const struct ipc_server *server, uint64_t deadline, int *ret)
{
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct file_call call = { .function = connect_to_file,
				  .fds = { fd, server->socket },
				  .fd_count = 2,
				  .key = { 0, server->pid },
				  .patience = IPC_FILE_PATIENCE };

	if (fd < 0)
		return error_errno(errno, "cannot create a socket");
	for (int errnum; (errnum = (int)-file_helper_call(&call, NULL));) {
		if (errnum != EAGAIN || is_overdue(server, deadline))
			return error_errno(errnum, "cannot connect to the diagnostics socket");
		poll(NULL, 0, 10);
	}
	*ret = take_fd(&fd);
	return NULL;
}

static struct error *accept_runtime(const struct ipc_server *server, uint64_t deadline,
				    uint8_t cookie[IPC_COOKIE_SIZE], int *ret)
{
	uint8_t advertise[ADVERTISE_SIZE];

	TRY(await(server, server->socket, POLLIN, deadline));
	auto_close int fd = accept4(server->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return error_errno(errno, "cannot accept a connection");
	TRY(receive_exactly(server, fd, advertise, sizeof(advertise),
			    MIN(deadline, clock_now() + 5 * SECOND)));
	if (memcmp(advertise, ADVERTISE_MAGIC, sizeof(ADVERTISE_MAGIC)) != 0)
		return error_new("the program that connected is not a .NET runtime");
	memcpy(cookie, advertise + sizeof(ADVERTISE_MAGIC), IPC_COOKIE_SIZE);
	*ret = take_fd(&fd);
	return NULL;
}

struct error *ipc_meet(struct ipc_server *server, uint64_t deadline)
{
	auto_close int fd = -1;

	TRY(server->dials ? accept_runtime(server, deadline, server->cookie, &fd) :
			    connect_to_socket(server, deadline, &fd));
	server->pid = MAX(peer_of(fd), 0);
	return NULL;
}

static struct error *connect_to(const struct ipc_server *server, uint64_t deadline, int *fd)
{
	if (!server->dials) {
		TRY(connect_to_socket(server, deadline, fd));
		return peer_of(*fd) == server->pid ?
			       NULL :
			       error_errno(ECONNREFUSED,
					   "the diagnostics socket belongs to another process");
	}
	/* The runtime's child processes connect too. They try again after we hang up. */
	for (uint8_t cookie[IPC_COOKIE_SIZE] = { 0 }; !is_overdue(server, deadline);
	     close_if_open(fd)) {
		TRY(accept_runtime(server, deadline, cookie, fd));
		if (memcmp(cookie, server->cookie, sizeof(cookie)) == 0)
			return NULL;
		poll(NULL, 0, 1);
	}
	return error_errno(ETIMEDOUT, "the runtime does not connect");
}

static const char *command_name(enum ipc_command command)
{
	switch (command) {
	case IPC_STOP_TRACING:
		return "StopTracing";
	case IPC_COLLECT_TRACING_2:
		return "CollectTracing2";
	case IPC_COLLECT_TRACING_4:
		return "CollectTracing4";
	case IPC_COLLECT_TRACING_5:
		return "CollectTracing5";
	case IPC_COLLECT_TRACING_6:
		return "CollectTracing6";
	case IPC_ATTACH_PROFILER:
		return "AttachProfiler";
	case IPC_RESUME_RUNTIME:
		return "ResumeRuntime";
	case IPC_PROCESS_INFO_2:
		return "ProcessInfo2";
	}
	return "?";
}

static struct error *send_command(const struct ipc_server *server, enum ipc_command command,
				  const struct buf *body, int passed_fd, uint64_t deadline,
				  int *connection)
{
	auto_close int fd = -1;
	auto_vec struct buf message = { 0 };

	if (HEADER_SIZE + body->len > UINT16_MAX)
		return error_with(STATUS_ARGUMENT,
				  "the request is over the protocol's limit of 64 KiB");
	TRY(connect_to(server, deadline, &fd));
	buf_bytes(&message, MAGIC, sizeof(MAGIC));
	buf_u16(&message, HEADER_SIZE + body->len);
	buf_u16(&message, command);
	buf_u16(&message, 0);
	buf_bytes(&message, body->at, body->len);
	while (message.len) {
		TRY(await(server, fd, POLLOUT, deadline));
		ssize_t n = send(fd, message.at, message.len, MSG_NOSIGNAL);
		if (n < 0 && errno != EAGAIN && errno != EINTR)
			return error_errno(errno, "cannot send to the runtime");
		buf_consume(&message, MAX(n, 0));
	}
	if (passed_fd >= 0 && !socket_send_fds(fd, "", 1, &passed_fd, 1))
		return error_errno(errno, "cannot pass a descriptor to the runtime");
	*connection = take_fd(&fd);
	return NULL;
}

struct error *ipc_send(const struct ipc_server *server, enum ipc_command command,
		       const struct buf *body, int passed_fd, uint64_t deadline, int *connection)
{
	log_debug(DEBUG_IPC, "process %d: sending %s, with %zu bytes%s", server->pid,
		  command_name(command), body->len, passed_fd >= 0 ? " and a descriptor" : "");
	return log_failure(DEBUG_IPC,
			   send_command(server, command, body, passed_fd, deadline, connection),
			   "process %d", server->pid);
}

static struct error *receive_reply(const struct ipc_server *server, int connection,
				   uint64_t deadline, struct buf *reply)
{
	uint8_t header[HEADER_SIZE];

	TRY(receive_exactly(server, connection, header, sizeof(header), deadline));
	struct cursor c = cursor_at(cursor_over(header, sizeof(header)), sizeof(MAGIC));
	uint16_t size = cursor_u16(&c), kind = cursor_u16(&c);
	if (memcmp(header, MAGIC, sizeof(MAGIC)) != 0 || size < HEADER_SIZE ||
	    (kind != REPLY_OK && kind != REPLY_FAILED))
		return error_new("the reply is not in the diagnostics protocol");
	reply->len = 0;
	TRY(receive_exactly(server, connection, buf_extend(reply, size - HEADER_SIZE),
			    size - HEADER_SIZE, deadline));
	if (kind == REPLY_OK)
		return NULL;
	uint32_t result = cursor_peek(cursor_over(reply->at, reply->len), 0, sizeof(result));
	return error_errno(result == UNKNOWN_COMMAND ? ENOSYS : ECANCELED,
			   "the runtime refused with 0x%08X", result);
}

struct error *ipc_receive(const struct ipc_server *server, int connection, uint64_t deadline,
			  struct buf *reply)
{
	TRY(log_failure(DEBUG_IPC, receive_reply(server, connection, deadline, reply), "process %d",
			server->pid));
	log_debug(DEBUG_IPC, "process %d: the reply is OK, with %zu bytes", server->pid,
		  reply->len);
	return NULL;
}

struct error *ipc_call(const struct ipc_server *server, enum ipc_command command,
		       struct buf *message, uint64_t deadline)
{
	auto_close int connection = -1;

	TRY(ipc_send(server, command, message, -1, deadline, &connection));
	return ipc_receive(server, connection, deadline, message);
}

void ipc_put_string(struct buf *body, const char *text)
{
	size_t start = body->len;

	buf_u32(body, 0);
	if (!text || !*text)
		return;
	text_to_wide(body, text);
	buf_patch(body, start, (body->len - start - 4) / 2, 4);
}

char *ipc_read_string(struct cursor *c)
{
	struct cursor units = cursor_split(c, 2UL * cursor_u32(c));
	return text_read_wide(&units);
}
