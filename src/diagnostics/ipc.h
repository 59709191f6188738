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
	IPC_ATTACH_PROFILER = 0x0103,
	IPC_RESUME_RUNTIME = 0x0104,
	IPC_PROCESS_INFO_2 = 0x0404,
};

#define IPC_COOKIE_SIZE 16

struct ipc_server {
	pid_t pid;  /* 0 if it is outside our pid namespace */
	int socket; /* an O_PATH descriptor of the socket file, unless `dials` is set */
	/* It connects to `socket`, which is ours, for each command, and is known by its cookie. */
	bool dials;
	uint8_t cookie[IPC_COOKIE_SIZE];
	/* May be NULL. Another thread sets it to a time at which any wait for a reply is to end. */
	const _Atomic uint64_t *give_up_at;
	/*
	 * May be NULL. It is called during such a wait, to read our other streams for a moment: a
	 * runtime that is ending writes to those with the lock held that a command needs.
	 */
	void (*meanwhile)(void *context);
	void *context;
};

/* Connects, checks that the peer is the server's process, and sends. `passed_fd` may be -1. */
struct error *ipc_send(const struct ipc_server *server, enum ipc_command command,
		       const struct buf *body, int passed_fd, uint64_t deadline, int *connection);
/*
 * Reads the reply and nothing after it. A refusal has errnum ECANCELED, or ENOSYS for a command
 * that the runtime lacks, and leaves its HRESULT in `reply`.
 */
struct error *ipc_receive(const struct ipc_server *server, int connection, uint64_t deadline,
			  struct buf *reply);
/* Both in one, for a command that needs no more. The reply replaces the body in `message`. */
struct error *ipc_call(const struct ipc_server *server, enum ipc_command command,
		       struct buf *message, uint64_t deadline);
/* Sets `pid`, and for one that dials `cookie`, to those of whoever is at the other end. */
struct error *ipc_meet(struct ipc_server *server, uint64_t deadline);

void ipc_put_string(struct buf *body, const char *text);
/* The caller frees the result. */
char *ipc_read_string(struct cursor *c);
