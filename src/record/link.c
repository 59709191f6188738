#include "record/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"

#define READ_SIZE (256 * KIB)
#define STREAMS_LIMIT (QUEUE_LIMIT / 4)
#define SILENCE_AT_STOP (3 * SECOND)

static void set_state(struct link *link, enum link_state state)
{
	link->state = state;
	eventfd_write(link->changed_fd, 1);
}

static void pass_on(struct link *link, enum session_role role, const void *bytes, size_t len)
{
	struct message *message = message_new(MESSAGE_STREAM, len);

	message->stream.pid = link->runtime->server.pid;
	message->stream.role = role;
	memcpy(message->data, bytes, len);
	queue_push(link->queue, message);
}

/* shutdown() ends it for the guard's copy of the socket too. */
static void hang_up(struct link *link, enum session_role role)
{
	int *socket = &link->sessions[role].socket;

	if (*socket < 0)
		return;
	shutdown(*socket, SHUT_RDWR);
	close_if_open(socket);
	if (role != SESSION_KERNEL)
		pass_on(link, role, "", 0);
}

static void request_stop(struct link *link, enum session_role role)
{
	if (link->sessions[role].socket < 0 || link->stop_sent[role])
		return;
	link->stop_sent[role] = true;
	/* This fails if the process is ending, and then its streams end by themselves. */
	error_free(session_request_stop(&link->runtime->server, link->sessions[role].id,
					&link->stop_connections[role]));
}

static struct error *start_session(struct link *link, enum session_role role, bool use_kernel)
{
	__attribute__((cleanup(session_request_deinit))) struct session_request request;

	transport_request(link->transport, role, use_kernel, &request);
	if (!request.providers.len)
		return NULL;
	TRY(session_start(link->runtime, &request, &link->sessions[role]));
	if (role != SESSION_KERNEL)
		guard_watch(link->guard, &link->runtime->server, &link->sessions[role]);
	return NULL;
}

static struct error *start_sessions(struct link *link)
{
	const struct transport *transport = link->transport;
	auto_free char *why = transport->why_streamed ? xstrdup(transport->why_streamed) : NULL;

	TRY(start_session(link, SESSION_NAMES, false));
	struct error *err = start_session(link, SESSION_KERNEL, true);
	if (err &&
	    (transport->plan->transport == TRANSPORT_USER_EVENTS || err->errnum == ETIMEDOUT))
		return err;
	if (err) {
		free(why);
		why = error_text(err);
		error_free(err);
	}
	bool use_kernel = link->sessions[SESSION_KERNEL].socket >= 0;
	TRY(start_session(link, SESSION_STREAM, use_kernel));
	TRY(start_session(link, SESSION_PLAIN_STREAM, use_kernel));

	const struct runtime *runtime = link->runtime;
	const char *name = use_kernel ? "user-events" : "stream";
	link->transport_text = why ? xasprintf("%s (%s)", name, why) : xstrdup(name);
	queue_push(link->queue,
		   message_from_fact(FACT_RUNTIME, clock_now(), runtime->server.pid, 0,
				     VALUES(TEXT(runtime->version), TEXT(runtime->entry_assembly),
					    TEXT(name))));
	return NULL;
}

/* The live names are already flowing, so no method can fall between them and this list. */
static void start_rundown(struct link *link)
{
	struct error *err = start_session(link, SESSION_RUNDOWN, false);

	if (err)
		pass_on(link, SESSION_RUNDOWN, "", 0);
	error_free(err);
	request_stop(link, SESSION_RUNDOWN);
}

static void read_stream(struct link *link, enum session_role role, uint8_t *buffer)
{
	ssize_t n = read(link->sessions[role].socket, buffer, READ_SIZE);

	if (n > 0 && role != SESSION_KERNEL)
		pass_on(link, role, buffer, n);
	else if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
		hang_up(link, role);
}

/* Returns false once there is nothing left to wait for. */
static bool pump(struct link *link, uint8_t *buffer, uint64_t *deadline)
{
	struct pollfd fds[2 * SESSION_ROLES + 1];
	/*
	 * While we lag, the runtime buffers events, and tells us of any that it has to drop. But it
	 * holds a lock while a session stops, so then we take all that it has.
	 */
	bool backlog = !*deadline && link->queue->bytes > STREAMS_LIMIT, busy = false;

	for (enum session_role role = 0; role < SESSION_ROLES; role++) {
		bool paused = backlog && (role == SESSION_STREAM || role == SESSION_PLAIN_STREAM);
		fds[role] = (struct pollfd){ paused ? -1 : link->sessions[role].socket, POLLIN, 0 };
		fds[SESSION_ROLES + role] =
			(struct pollfd){ link->stop_connections[role], POLLIN, 0 };
		busy |= link->sessions[role].socket >= 0;
	}
	struct pollfd *stop = &fds[ARRAY_SIZE(fds) - 1];
	*stop = (struct pollfd){ *deadline ? -1 : link->stop_fd, POLLIN, 0 };
	if (!busy)
		return false;
	int ready = poll(fds, ARRAY_SIZE(fds),
			 backlog   ? 5 :
			 *deadline ? clock_timeout(*deadline) :
				     -1);
	if (stop->revents || (*deadline && ready))
		*deadline = clock_now() + SILENCE_AT_STOP;
	/* The names stop last, so that they cover all the other events. */
	for (int role = SESSION_ROLES - 1; role >= 0; role--) {
		if (fds[role].revents)
			read_stream(link, role, buffer);
		if (fds[SESSION_ROLES + role].revents) {
			close_if_open(&link->stop_connections[role]);
			if (role == SESSION_KERNEL) /* the runtime never closes this one */
				hang_up(link, role);
		}
		if (stop->revents)
			request_stop(link, role);
	}
	return !*deadline || clock_now() < *deadline;
}

static void *run(void *context)
{
	struct link *link = context;
	auto_free uint8_t *buffer = xmalloc(READ_SIZE);
	uint64_t deadline = 0;

	link->failure = start_sessions(link);
	bool started = !link->failure;
	if (started) {
		set_state(link, LINK_RECORDING);
		start_rundown(link);
	} else {
		link_stop(link);
	}
	while (pump(link, buffer, &deadline))
		;
	for (enum session_role role = 0; role < SESSION_ROLES; role++) {
		hang_up(link, role);
		close_if_open(&link->stop_connections[role]);
	}
	set_state(link, LINK_ENDED);
	return NULL;
}

struct error *link_start(struct link *link)
{
	for (enum session_role role = 0; role < SESSION_ROLES; role++)
		link->sessions[role].socket = link->stop_connections[role] = -1;
	link->stop_fd = eventfd(0, EFD_CLOEXEC);
	int errnum = link->stop_fd < 0 ? errno : pthread_create(&link->thread, NULL, run, link);
	if (!errnum)
		return NULL;
	close_if_open(&link->stop_fd);
	return error_errno(errnum, "cannot start a thread");
}

void link_stop(struct link *link)
{
	eventfd_write(link->stop_fd, 1);
}

void link_join(struct link *link)
{
	pthread_join(link->thread, NULL);
	close_if_open(&link->stop_fd);
	free(link->transport_text);
	link->transport_text = NULL;
}
