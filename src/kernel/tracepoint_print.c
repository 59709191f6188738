#include "kernel/tracepoint_print.h"

#include <event-parse.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/proc.h"

#define LARGEST_MESSAGE (128 * KIB)
#define LONGEST_TEXT (16 * KIB)
#define TIMEOUT_SECONDS 2
#define MAX_STARTS 4

/* The first byte of a request, and of a reply. */
enum { FORMAT = 'f', RECORD = 'r', DONE = 'd' };
enum usability { UNTRIED, USABLE, UNUSABLE };

struct tracepoint_printer {
	pid_t pid; /* The helper process, or 0 if none is running. */
	int socket, starts;
	VEC(uint8_t) usability; /* An `enum usability` for each schema index. */
	struct buf message;
};

static void handle_request(struct tep_handle *tep, const char *request, size_t len,
			   struct trace_seq *reply)
{
	struct tep_event *event = NULL;

	if (*request == RECORD) {
		trace_seq_putc(reply, DONE);
		tep_print_event(
			tep, reply,
			&(struct tep_record){ .data = (void *)(request + 8), .size = (int)len - 8 },
			"%s", TEP_PRINT_INFO);
		return;
	}
	const char *system = request + 8, *format = system + strlen(system) + 1;
	bool ok = tep_parse_format(tep, &event, format, strlen(format), system) == 0 &&
		  !(event->flags & TEP_EVENT_FL_FAILED);
	trace_seq_putc(reply, ok ? DONE : '-');
}

static _Noreturn void serve(int socket)
{
	struct tep_handle *tep = tep_alloc();
	char *request = xcalloc(1, LARGEST_MESSAGE + 2);
	struct trace_seq reply;
	pid_list fds = { 0 };

	prctl(PR_SET_DUMPABLE, 0);
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	proc_descriptors(getpid(), &fds);
	vec_each(fd, &fds) {
		if (*fd != socket)
			close(*fd);
	}
	tep_set_long_size(tep, sizeof(long));
	tep_set_loglevel(TEP_LOG_NONE);
	trace_seq_init(&reply);
	for (ssize_t len; (len = recv(socket, request, LARGEST_MESSAGE, 0)) >= 8; alarm(0)) {
		alarm(TIMEOUT_SECONDS);
		request[len] = '\0';
		trace_seq_reset(&reply);
		handle_request(tep, request, len, &reply);
		send(socket, reply.buffer, MIN(reply.len, LONGEST_TEXT), MSG_NOSIGNAL);
	}
	_exit(0);
}

static void stop(struct tracepoint_printer *p)
{
	if (!p->pid)
		return;
	kill(p->pid, SIGKILL);
	waitpid(p->pid, NULL, 0);
	close(p->socket);
	p->pid = 0;
	vec_each(usability, &p->usability)
		*usability = *usability == USABLE ? UNTRIED : *usability;
}

static bool start(struct tracepoint_printer *p)
{
	int ends[2];

	if (p->starts++ >= MAX_STARTS ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	pid_t pid = fork();
	if (pid == 0)
		serve(theirs);
	p->pid = MAX(pid, 0);
	p->socket = p->pid ? take_fd(&ours) : -1;
	return p->pid;
}

/* Sends `p->message` to the helper and replaces it with the reply. Returns true on success. */
static bool send_request(struct tracepoint_printer *p)
{
	struct buf *m = &p->message;
	ssize_t len = -1;

	vec_reserve(m, LONGEST_TEXT);
	if (m->len <= LARGEST_MESSAGE && send(p->socket, m->at, m->len, MSG_NOSIGNAL) > 0 &&
	    (len = recv(p->socket, m->at, LONGEST_TEXT, 0)) <= 0)
		stop(p);
	m->len = MAX(len, 0);
	return m->len && *m->at == DONE;
}

char *tracepoint_print(struct tracepoint_printer **slot, const struct record *record)
{
	struct tracepoint_printer *p = *slot = *slot ?: xcalloc(1, sizeof(*p));
	const struct schema *schema = record->schema;
	uint8_t *usability = vec_slot(&p->usability, schema->index);

	if (*usability == UNUSABLE || cursor_peek(record_payload(record), 0, 2) != schema->id ||
	    (!p->pid && !start(p)))
		return NULL;
	if (*usability == UNTRIED) {
		p->message.len = 0;
		buf_u64(&p->message, FORMAT);
		buf_printf(&p->message, "%s%c%s", schema->provider, 0, schema->format);
		*usability = send_request(p) ? USABLE : UNUSABLE;
	}
	p->message.len = 0;
	buf_u64(&p->message, RECORD);
	buf_bytes(&p->message, record->payload, record->size);
	if (*usability == USABLE && send_request(p))
		return xstrdup(buf_string(&p->message) + 1);
	*usability = UNUSABLE;
	return NULL;
}

void tracepoint_printer_free(struct tracepoint_printer *p)
{
	if (!p)
		return;
	stop(p);
	vec_free(&p->usability);
	vec_free(&p->message);
	free(p);
}
