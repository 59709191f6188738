/*
 * ipc.h - the messages of the .NET Diagnostics IPC protocol.
 *
 * Each command has a connection of its own. The runtime serves one at a time, and not at all while
 * it is stopped, so every wait has a deadline.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/error.h"

/* The command set in the low byte, the command in the high one. */
enum ipc_command {
	IPC_STOP_TRACING = 0x0102,
	IPC_COLLECT_TRACING_2 = 0x0302,
	IPC_COLLECT_TRACING_4 = 0x0502,
	IPC_COLLECT_TRACING_5 = 0x0602,
	IPC_PROCESS_INFO_2 = 0x0404,
};

struct ipc_server {
	pid_t pid;
	int socket; /* an O_PATH descriptor of the socket file */
};

/* Connects, checks that the peer is the server's process, and sends. `passed_fd` may be -1. */
struct error *ipc_send(const struct ipc_server *server, enum ipc_command command,
		       const struct buf *body, int passed_fd, uint64_t deadline, int *connection);
/* Reads the reply and nothing after it. A refusal has errnum ECANCELED, or ENOSYS for a command
 * that the runtime lacks. */
struct error *ipc_receive(int connection, uint64_t deadline, struct buf *reply);

void ipc_put_string(struct buf *body, const char *text);
/* The caller frees the result. */
char *ipc_read_string(struct cursor *c);
