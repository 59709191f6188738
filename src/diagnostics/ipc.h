/*
 * ipc.h - the messages of the .NET Diagnostics IPC protocol.
 *
 * Each command has a connection of its own. The runtime serves one at a time, and not at all while
 * it is stopped, so every wait has a deadline.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"

/* The low byte is the command set, and the high byte is the command. */
enum ipc_command {
	IPC_STOP_TRACING = 0x0102,
	IPC_COLLECT_TRACING_2 = 0x0302,
	IPC_COLLECT_TRACING_4 = 0x0502,
	IPC_COLLECT_TRACING_5 = 0x0602,
	IPC_COLLECT_TRACING_6 = 0x0702,
	IPC_ATTACH_PROFILER = 0x0103,
	IPC_RESUME_RUNTIME = 0x0104,
	IPC_PROCESS_INFO_2 = 0x0404,
};

#define IPC_COOKIE_SIZE 16
/* How long the file system that holds a diagnostics socket may take to answer. */
#define IPC_FILE_PATIENCE (2 * SECOND)

struct ipc_server {
	pid_t pid; /* The runtime's process, or 0 if that is outside our pid namespace. */
	/* An O_PATH descriptor of the runtime's socket file; with `dials`, our listener. */
	int socket;
	/* True if the runtime connects to us for each command. `cookie` then identifies it. */
	bool dials;
	uint8_t cookie[IPC_COOKIE_SIZE];
	/* If not NULL, another thread may set this to a time at which any wait for a reply ends. */
	const _Atomic uint64_t *give_up_at;
	/*
	 * If not NULL, this is called during each wait for a reply, to read our other streams for a
	 * moment. A runtime that is exiting writes to those while it holds the lock that a command
	 * needs.
	 */
	void (*while_waiting)(void *context);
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
/* Calls ipc_send() and ipc_receive(), and hangs up. The reply replaces the body in `message`. */
struct error *ipc_call(const struct ipc_server *server, enum ipc_command command,
		       struct buf *message, uint64_t deadline);
/* Makes one connection to learn who the peer is. Sets `pid`, and with `dials` also `cookie`. */
struct error *ipc_meet(struct ipc_server *server, uint64_t deadline);

void ipc_put_string(struct buf *body, const char *text);
/* Reads a counted UTF-16 string, and returns it as UTF-8. The caller frees it. */
char *ipc_read_string(struct cursor *c);
