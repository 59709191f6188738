/* All that a runtime sends on a connection: its greeting, then its reply to a command. */
#include <sys/socket.h>
#include <sys/un.h>

#include "diagnostics/session.h"
#include "fuzz.h"

static int call_with(int listener, const uint8_t *data, size_t size)
{
	struct sockaddr_un address;
	socklen_t len = sizeof(address);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	if (getsockname(listener, (struct sockaddr *)&address, &len) < 0 ||
	    connect(fd, (struct sockaddr *)&address, len) < 0 || write(fd, data, size) < 0)
		abort();
	shutdown(fd, SHUT_WR);
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const _Atomic uint64_t never;
	auto_close int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct runtime runtime = {
		.server = { .socket = listener, .dials = true, .give_up_at = &never }
	};
	struct session session = { .socket = -1 };

	/* With no name, the kernel makes one up. */
	if (bind(listener, &(struct sockaddr){ .sa_family = AF_UNIX }, sizeof(sa_family_t)) < 0 ||
	    listen(listener, 4) < 0)
		abort();
	int callers[3] = { call_with(listener, data, size) };
	struct error *err = ipc_meet(&runtime.server, clock_now() + SECOND);
	callers[1] = call_with(listener, data, size);
	callers[2] = call_with(listener, data, size);
	if (!err) {
		error_free(runtime_identify(&runtime));
		runtime.major = 8;
		error_free(session_start(
			&runtime, &(struct session_request){ .user_events_fd = -1 }, &session));
	}
	error_free(err);
	close_if_open(&session.socket);
	runtime.server.socket = -1;
	runtime_close(&runtime);
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		close_if_open(&callers[i]);
	return 0;
}
