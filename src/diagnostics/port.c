#include "diagnostics/port.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.h"

#define BACKLOG 64

/* A socket file that nobody listens on is left over from a tool that was killed. */
static bool is_abandoned(const struct sockaddr_un *address)
{
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat st;

	return lstat(address->sun_path, &st) == 0 && S_ISSOCK(st.st_mode) &&
	       connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
	       errno == ECONNREFUSED;
}

static struct error *listen_on(struct port *port, int *ret)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(port->path) >= sizeof(address.sun_path))
		return error_with(STATUS_ARGUMENT,
				  "the path of a socket can have %zu bytes at most",
				  sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, port->path, strlen(port->path));
	if (is_abandoned(&address))
		unlink(port->path);
	*ret = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	port->created = *ret >= 0 && bind(*ret, (struct sockaddr *)&address, sizeof(address)) == 0;
	if (!port->created || listen(*ret, BACKLOG) < 0)
		return error_status(error_errno(errno, "cannot listen on %s", port->path),
				    STATUS_ARGUMENT);
	return NULL;
}

struct error *port_open(struct port *port, const char *text, struct runtime *runtime)
{
	const char *mode = strchr(text, ',');
	struct stat st;

	port->path = xstrndup(text, strcspn(text, ","));
	port->listens = !mode || strcasecmp(mode, ",listen") == 0;
	*runtime = (struct runtime){ .server = { .socket = -1, .dials = port->listens } };
	if (!*port->path || (!port->listens && strcasecmp(mode, ",connect") != 0))
		return error_with(
			STATUS_ARGUMENT,
			"a diagnostic port is PATH, PATH,listen or PATH,connect; not '%s'", text);
	if (port->listens)
		return listen_on(port, &runtime->server.socket);
	runtime->server.socket = open(port->path, O_PATH | O_CLOEXEC);
	if (runtime->server.socket < 0 || fstat(runtime->server.socket, &st) < 0 ||
	    !S_ISSOCK(st.st_mode))
		return error_with(STATUS_ARGUMENT, "there is no socket at %s", port->path);
	return NULL;
}

struct error *port_await(const struct port *port, int stop_fd, struct runtime *runtime)
{
	struct pollfd fds[] = { { runtime->server.socket, POLLIN, 0 }, { stop_fd, POLLIN, 0 } };

	while (port->listens && !fds[0].revents) {
		if (poll(fds, ARRAY_SIZE(fds), -1) > 0 && fds[1].revents)
			return error_new("no runtime has connected to %s", port->path);
	}
	struct error *err = ipc_meet(&runtime->server, clock_now() + RUNTIME_ANSWER_TIME) ?:
				    runtime_identify(runtime);
	return err ? error_status(error_wrap(err, "cannot use the diagnostic port %s", port->path),
				  STATUS_TRACING) :
		     NULL;
}

void port_close(struct port *port)
{
	if (port->created)
		unlink(port->path);
	free(port->path);
	*port = (struct port){ 0 };
}
