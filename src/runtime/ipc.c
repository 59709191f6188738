#include "runtime/ipc.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/socket.h"

#define MAGIC "DOTNET_IPC_V1"
#define HEADER_SIZE 20
#define REPLY_OK 0x00ff
#define REPLY_FAILED 0xffff
#define UNKNOWN_COMMAND 0x80131385

static struct error *await(int fd, short events, uint64_t deadline)
{
	if (poll(&(struct pollfd){ fd, events, 0 }, 1, clock_timeout(deadline)) == 0)
		return error_errno(ETIMEDOUT, "the runtime does not answer");
	return NULL;
}

static struct error *connect_to(const struct ipc_server *server, int fd, uint64_t deadline)
{
	/* Through the descriptor, the path is short and cannot be swapped for another meanwhile. */
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct ucred peer;
	socklen_t len = sizeof(peer);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", server->socket);
	while (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		if (errno != EAGAIN || clock_now() > deadline)
			return error_errno(errno, "cannot connect to the diagnostics socket");
		poll(NULL, 0, 10);
	}
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) < 0 || peer.pid != server->pid)
		return error_errno(ECONNREFUSED,
				   "the diagnostics socket belongs to another process");
	return NULL;
}

struct error *ipc_send(const struct ipc_server *server, enum ipc_command command,
		       const struct buf *body, int passed_fd, uint64_t deadline, int *connection)
{
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	auto_vec struct buf message = { 0 };

	if (HEADER_SIZE + body->len > UINT16_MAX)
		return error_with(STATUS_ARGUMENT,
				  "the request is over the protocol's limit of 64 KiB");
	if (fd < 0)
		return error_errno(errno, "cannot create a socket");
	TRY(connect_to(server, fd, deadline));
	buf_bytes(&message, MAGIC, sizeof(MAGIC));
	buf_u16(&message, HEADER_SIZE + body->len);
	buf_u16(&message, command);
	buf_u16(&message, 0);
	buf_bytes(&message, body->at, body->len);
	while (message.len) {
		TRY(await(fd, POLLOUT, deadline));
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

static struct error *receive_exactly(int fd, uint8_t *out, size_t len, uint64_t deadline)
{
	while (len) {
		TRY(await(fd, POLLIN, deadline));
		ssize_t n = recv(fd, out, len, 0);
		if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
			return error_errno(ECONNRESET, "the runtime hung up");
		out += MAX(n, 0);
		len -= MAX(n, 0);
	}
	return NULL;
}

struct error *ipc_receive(int connection, uint64_t deadline, struct buf *reply)
{
	uint8_t header[HEADER_SIZE];

	TRY(receive_exactly(connection, header, sizeof(header), deadline));
	struct cursor c = cursor_at(cursor_over(header, sizeof(header)), sizeof(MAGIC));
	uint16_t size = cursor_u16(&c), kind = cursor_u16(&c);
	if (memcmp(header, MAGIC, sizeof(MAGIC)) != 0 || size < HEADER_SIZE ||
	    (kind != REPLY_OK && kind != REPLY_FAILED))
		return error_new("the reply is not in the diagnostics protocol");
	reply->len = 0;
	TRY(receive_exactly(connection, buf_extend(reply, size - HEADER_SIZE), size - HEADER_SIZE,
			    deadline));
	if (kind == REPLY_OK)
		return NULL;
	uint32_t result = cursor_peek(cursor_over(reply->at, reply->len), 0, sizeof(result));
	return error_errno(result == UNKNOWN_COMMAND ? ENOSYS : ECANCELED,
			   "the runtime refused with 0x%08X", result);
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
