#include "record/connection.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "diagnostics/discovery.h"
#include "kernel/cgroup.h"

#define READ_SIZE (256 * KIB)
#define STREAMS_LIMIT (QUEUE_LIMIT / 4)
#define SILENCE_AT_STOP (3 * SECOND)
/* For a runtime that has yet to answer when the recording ends. */
#define LAST_CHANCE SECOND
#define STAGE_INTERVAL_MS 20
/* A runtime sends a little in many pieces. After a pause, one read takes them all. */
#define TRICKLE (16 * KIB)
#define TRICKLE_PAUSE_MS 100

static void set_state(struct link *link, enum link_state state)
{
	link->state = state;
	eventfd_write(link->setting->changed_fd, 1);
}

static void pass_on(struct link *link, enum session_role role, const void *bytes, size_t len)
{
	struct message *message =
		message_about(MESSAGE_STREAM, (struct about){ link->serial, .role = role }, len);

	memcpy(message->data, bytes, len);
	queue_push(link->setting->queue, message);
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

static bool has_sent(struct link *link)
{
	return link->is_running |=
	       poll(&(struct pollfd){ link->sessions[SESSION_NAMES].socket, POLLIN, 0 }, 1, 0) > 0;
}

static void request_stop(struct link *link, enum session_role role)
{
	if (link->sessions[role].socket < 0 || link->stop_sent[role])
		return;
	link->stop_sent[role] = true;
	if (!link->is_running && !has_sent(link)) { /* see session_request_stop() */
		hang_up(link, role);
		return;
	}
	struct ipc_server server = link->target.runtime.server;
	server.give_up_at = NULL;
	/* This fails if the process is ending, and then its streams end by themselves. */
	error_free(session_request_stop(&server, link->sessions[role].id,
					&link->stop_connections[role]));
}

static struct error *start_session(struct link *link, enum session_role role, bool use_kernel)
{
	__attribute__((cleanup(session_request_deinit))) struct session_request request;

	transport_request(link->setting->transport, &link->target.runtime, role, use_kernel,
			  &request);
	if (!request.providers.len)
		return NULL;
	TRY(session_start(&link->target.runtime, &request, &link->sessions[role]));
	if (role != SESSION_KERNEL)
		guard_watch(link->setting->guard, &link->target.runtime.server,
			    &link->sessions[role]);
	return NULL;
}

static struct error *start_sessions(struct link *link)
{
	const struct transport *transport = link->setting->transport;
	auto_free char *why = transport->why_streamed ? xstrdup(transport->why_streamed) : NULL;
	const struct runtime *runtime = &link->target.runtime;

	TRY(transport_check(transport, runtime));
	TRY(start_session(link, SESSION_NAMES, false));
	struct error *err = !transport_uses_kernel(transport) ?
				    NULL :
			    transport_suits_kernel(runtime) ?:
				    start_session(link, SESSION_KERNEL, true);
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

	const char *name = use_kernel ? "user-events" : "stream";
	link->transport_text = why ? xasprintf("%s (%s)", name, why) : xstrdup(name);
	auto_free char *service = runtime_service_name(runtime->server.pid);
	auto_free char *container = cgroup_container_id(runtime->server.pid);
	queue_push(link->setting->queue,
		   message_from_fact(FACT_RUNTIME, clock_now(), link->pid, 0,
				     VALUES(TEXT(runtime->version), TEXT(runtime->entry_assembly),
					    TEXT(name), TEXT(service), TEXT(container))));
	return NULL;
}

static bool is_ready_for_rundown(const struct link *link)
{
	if (!link->target.foreign)
		return runtime_stage(link->pid) == RUNTIME_STARTED;
	return link->setting->transport->plan->resumes &&
	       clock_now() - link->rundown_due_since > RUNTIME_START_UP;
}

/* The live names are already flowing, so no method can fall between them and this list. */
static void try_rundown(struct link *link)
{
	if (!link->rundown_due_since || !is_ready_for_rundown(link))
		return;
	link->rundown_due_since = 0;
	link->is_running = true;
	struct error *err = start_session(link, SESSION_RUNDOWN, false);
	if (err)
		pass_on(link, SESSION_RUNDOWN, "", 0);
	error_free(err);
	request_stop(link, SESSION_RUNDOWN);
}

static void read_stream(struct link *link, enum session_role role)
{
	ssize_t n = read(link->sessions[role].socket, link->buffer, READ_SIZE);

	link->is_running |= n > 0;
	link->received += MAX(n, 0);
	if (n > 0 && role != SESSION_KERNEL)
		pass_on(link, role, link->buffer, n);
	else if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
		hang_up(link, role);
}

static void read_waiting(void *context)
{
	struct link *link = context;
	struct pollfd fds[SESSION_ROLES];

	for (uint64_t end = clock_now() + 5 * MILLISECOND; clock_now() < end;) {
		for (enum session_role role = 0; role < SESSION_ROLES; role++)
			fds[role] = (struct pollfd){ link->sessions[role].socket, POLLIN, 0 };
		if (link->setting->queue->bytes > QUEUE_LIMIT || poll(fds, SESSION_ROLES, 0) <= 0)
			return;
		for (enum session_role role = 0; role < SESSION_ROLES; role++) {
			if (fds[role].revents)
				read_stream(link, role);
		}
	}
}

/* Returns false once there is nothing left to wait for. */
static bool pump(struct link *link, uint64_t *deadline)
{
	struct pollfd fds[2 * SESSION_ROLES + 1];
	/*
	 * While we lag, the runtime buffers events, and tells us of any that it has to drop. But it
	 * holds a lock while a session stops, so then we take all that it has.
	 */
	bool backlog = !*deadline && link->setting->queue->bytes > STREAMS_LIMIT, busy = false;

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
			 backlog		 ? 5 :
			 *deadline		 ? clock_timeout(*deadline) :
			 link->rundown_due_since ? STAGE_INTERVAL_MS :
						   -1);
	if (!*deadline)
		try_rundown(link);
	if (stop->revents || (*deadline && ready))
		*deadline = clock_now() + SILENCE_AT_STOP;
	/* The names stop last, so that they cover all the other events. */
	for (int role = SESSION_ROLES - 1; role >= 0; role--) {
		if (fds[role].revents && link->sessions[role].socket >= 0)
			read_stream(link, role);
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

static struct error *find_runtime(struct link *link)
{
	if (link->given) {
		link->target = *link->given;
		link->target.runtime.server.give_up_at = &link->give_up_at;
		return NULL;
	}
	TRY(target_open(link->pid, &link->target));
	return target_find_runtime(&link->target, link->is_starting, &link->give_up_at);
}

static void attach(struct link *link)
{
	const struct link_setting *setting = link->setting;
	const struct plan *plan = setting->transport->plan;
	/* It has run no managed code yet, and it runs none until we say so. */
	bool waits = process_has_mark(link->pid, setting->guard->mark);
	struct about about = { link->serial, clock_now(), .from_birth = waits,
			       .with_rundown = !waits && !plan->no_rundown };

	queue_push(setting->queue, message_about(MESSAGE_ATTACH, about, 0));
	struct error *err = start_sessions(link);
	if (!err && !waits && !link->target.foreign && runtime_stage(link->pid) == RUNTIME_UNBORN) {
		about.with_rundown = false;
		about.from_birth = true;
		queue_push(setting->queue, message_about(MESSAGE_ATTACH, about, 0));
	}
	if (waits || plan->resumes) {
		struct error *refusal = runtime_resume(&link->target.runtime);
		link->is_running = !refusal;
		error_free(refusal);
	}
	if (err) {
		link->failure = error_wrap(err, "cannot start an EventPipe session in process %d",
					   link->pid);
		about.with_rundown = about.from_birth = false;
		queue_push(setting->queue, message_about(MESSAGE_ATTACH, about, 0));
		link_stop(link);
		return;
	}
	set_state(link, LINK_RECORDING);
	link->rundown_due_since = about.with_rundown ? clock_now() : 0;
	try_rundown(link);
}

static void *run(void *context)
{
	struct link *link = context;
	auto_free uint8_t *buffer = xmalloc(READ_SIZE);
	uint64_t deadline = 0;

	link->buffer = buffer;
	link->failure = find_runtime(link);
	link->target.runtime.server.meanwhile = read_waiting;
	link->target.runtime.server.context = link;
	if (!link->failure && link->target.has_runtime)
		attach(link);
	while (pump(link, &deadline)) {
		/* The runtime holds a lock for as long as a rundown takes. */
		if (link->setting->is_leisurely && link->received < TRICKLE && !deadline &&
		    !link->rundown_due_since && link->sessions[SESSION_RUNDOWN].socket < 0)
			poll(&(struct pollfd){ link->stop_fd, POLLIN, 0 }, 1, TRICKLE_PAUSE_MS);
		link->received = 0;
	}
	if (link->rundown_due_since)
		pass_on(link, SESSION_RUNDOWN, "", 0);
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
	if (!link->give_up_at)
		link->give_up_at = clock_now() + LAST_CHANCE;
	eventfd_write(link->stop_fd, 1);
}

void link_join(struct link *link)
{
	pthread_join(link->thread, NULL);
	close_if_open(&link->stop_fd);
}

void link_deinit(struct link *link)
{
	if (!link->given && link->target.pid)
		target_close(&link->target);
	error_free(link->failure);
	free(link->transport_text);
}
