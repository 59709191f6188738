#include "record/heap_snapshot.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/text.h"
#include "clr/heap_events.h"
#include "config/provider_spec.h"
#include "diagnostics/session.h"
#include "diagnostics/session_cleanup.h"
#include "nettrace/encoder.h"
#include "nettrace/reader.h"
#include "nettrace/sorter.h"
#include "record/closure_names.h"
#include "trace/builtin_events.h"
#include "trace/loss.h"

/* A full collection, the walk of the heap, and the names of types. */
#define SNAPSHOT_KEYWORDS 0x1980001

#define BYTES_PER_OBJECT 48
#define PAUSE_PER_OBJECT 500
#define LARGEST_BUFFER_MB 1000000
#define LONGEST_PAUSE (1800 * SECOND)
#define LONGEST_SILENCE (30 * SECOND)
#define READ_SIZE (256 * KIB)

struct snapshot {
	const struct heap_snapshot_params *params;
	struct session_cleanup cleanup_process;
	struct nettrace_reader *reader, *rundown_reader;
	struct sorter sorter;
	struct closure_names closures;
	uint64_t time; /* of the last record */
	int64_t clock_offset;
	struct buf payload;
	struct error *failure; /* of the sink, in a callback that cannot return it */
};

/* The heap is at most as large as the process's private memory, which costs nothing to learn. */
struct heap_estimate heap_snapshot_estimate(pid_t pid)
{
	uint64_t bytes = MAX(proc_status_number(pid, pid, "RssAnon"), 0) * KIB;
	struct memory_room room = memory_room_of(pid);

	return (struct heap_estimate){ .pause_ns = bytes / BYTES_PER_OBJECT * PAUSE_PER_OBJECT,
				       .extra_bytes = bytes,
				       .room = room,
				       .allowed_bytes = room.bytes / 5 * 4 };
}

static struct error *put_builtin(struct snapshot *s, enum builtin_event builtin, uint32_t pid,
				 const union field_value *values)
{
	struct record record = builtin_record(builtin, s->time, pid, 0, &s->payload, values);

	return s->params->sink->record(s->params->sink, &record);
}

static struct error *begin(struct snapshot *s)
{
	const struct target *target = s->params->target;
	auto_free char *command_line = proc_command_line(target->pid, ' ');

	TRY(s->params->sink->begin(s->params->sink,
				   &(struct trace_info){ .start = s->time,
							 .start_utc = clock_read(CLOCK_REALTIME) -
								      (clock_now() - s->time),
							 .cpus = sysconf(_SC_NPROCESSORS_CONF) }));
	TRY(put_builtin(s, BUILTIN_SETTING, 0, VALUES(TEXT(HEAP_SNAPSHOT_SETTING), TEXT("1"))));
	TRY(put_builtin(s, BUILTIN_SETTING, 0, VALUES(TEXT("version"), TEXT(PACKAGE_VERSION))));
	TRY(put_builtin(s, BUILTIN_ENABLED, 0,
			VALUES(TEXT("heap"), TEXT(CLR_PROVIDER), TEXT(""),
			       NUMBER(SNAPSHOT_KEYWORDS), NUMBER(LEVEL_VERBOSE))));
	TRY(put_builtin(s, BUILTIN_PROCESS, target->pid,
			VALUES(TEXT(target->name), TEXT(command_line))));
	struct record runtime = target_runtime_record(target, "stream", s->time, &s->payload);
	return s->params->sink->record(s->params->sink, &runtime);
}

static struct error *put_part(struct snapshot *s, struct record part, size_t size, uint32_t count)
{
	buf_patch(&s->payload, 0, count, sizeof(count));
	part.payload = s->payload.at;
	part.size = size;
	return s->params->sink->record(s->params->sink, &part);
}

/* Writes a list of types or statics, with closures' whole names, in parts that a file can hold. */
static struct error *put_names(struct snapshot *s, const struct record *record)
{
	struct heap_entries entries = heap_entries_of(record);
	const uint8_t *payload = record->payload;
	size_t header = entries.c.pos;
	struct heap_entry entry;
	uint32_t count = 0;

	s->payload.len = 0;
	buf_bytes(&s->payload, payload, header);
	for (size_t start = header; heap_entries_next(&entries, &entry);
	     start = entries.c.pos, count++) {
		auto_vec struct buf outer = { 0 };
		size_t before = s->payload.len;
		if (entries.id == CLR_HEAP_TYPES)
			closure_names_put_outer(&s->closures, &entry, &outer);
		buf_bytes(&s->payload, payload + start, entry.name.data - (payload + start));
		text_to_wide(&s->payload, buf_string(&outer));
		s->payload.len -= sizeof(uint16_t);
		buf_bytes(&s->payload, entry.name.data, payload + entries.c.pos - entry.name.data);
		if (s->payload.len <= MAX_PAYLOAD || !count)
			continue;
		TRY(put_part(s, *record, before, count));
		memmove(s->payload.at + header, s->payload.at + before, s->payload.len - before);
		s->payload.len -= before - header;
		count = 0;
	}
	return count ? put_part(s, *record, MIN(s->payload.len, MAX_PAYLOAD), count) : NULL;
}

static struct error *on_rundown_event(void *context, struct nettrace_event *event)
{
	closure_names_add_module(&((struct snapshot *)context)->closures, &event->record);
	return NULL;
}

static struct error *put_sorted(struct snapshot *s, uint64_t limit)
{
	for (struct record *record; (record = sorter_take(&s->sorter, limit));) {
		enum clr_event_id id = clr_event_of(record->schema);

		record->time = s->time = MAX(s->time, record->time - s->clock_offset);
		TRY(id == CLR_HEAP_TYPES || id == CLR_HEAP_STATICS ?
			    put_names(s, record) :
			    s->params->sink->record(s->params->sink, record));
	}
	return NULL;
}

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct snapshot *s = context;
	const struct target *target = s->params->target;
	struct record *record = &event->record;
	enum clr_event_id id = clr_event_of(record->schema);

	record->pid = target->pid;
	record->tid =
		target->runtime.inner_pid == target->pid ? record->tid : (uint32_t)target->pid;
	record->cpu = CPU_UNKNOWN;
	if (id && id != CLR_ALLOCATION_TICK)
		sorter_add(&s->sorter, record);
	return put_sorted(s, event->sorted ? record->time : 0);
}

static void on_lost(void *context, uint64_t time, uint64_t count)
{
	struct snapshot *s = context;

	s->failure = s->failure ?:
				  put_builtin(s, BUILTIN_LOST, s->params->target->pid,
					      VALUES(TEXT(LOST_RUNTIME_EVENTS), NUMBER(count)));
}

static struct error *start(struct snapshot *s, uint64_t keywords, struct session *ret)
{
	const struct runtime *runtime = &s->params->target->runtime;
	uint64_t buffer_mb = s->params->buffer_bytes ? s->params->buffer_bytes / MIB : UINT64_MAX;
	struct session_provider provider = { .name = CLR_PROVIDER,
					     .keywords = keywords,
					     .level = keywords ? LEVEL_VERBOSE : LEVEL_CRITICAL };

	TRY(session_start(
		runtime,
		&(struct session_request){ .providers = { &provider, 1, 1 },
					   .user_events_fd = -1,
					   .buffer_mb = MAX(MIN(buffer_mb, LARGEST_BUFFER_MB), 1),
					   .rundown = !keywords,
					   .patience = keywords ? LONGEST_PAUSE : 0 },
		ret));
	session_cleanup_watch(&s->cleanup_process, &runtime->server, ret);
	return NULL;
}

/* Stops the session, and reads its stream to the end. Without a `reader`, the bytes are dropped. */
static struct error *drain(struct snapshot *s, const struct session *session,
			   struct nettrace_reader *reader)
{
	auto_free uint8_t *buffer = xmalloc(READ_SIZE);
	auto_close int reply = -1;

	TRY(session_request_stop(&s->params->target->runtime.server, session->id, &reply));
	for (;;) {
		struct pollfd fds[] = { { session->socket, POLLIN, 0 },
					{ s->params->stop_fd, POLLIN, 0 } };
		if (!poll(fds, ARRAY_SIZE(fds), LONGEST_SILENCE / MILLISECOND))
			return error_new("the runtime has sent nothing for %s",
					 format_time(LONGEST_SILENCE).text);
		if (fds[1].revents)
			return error_new("a signal has interrupted it");
		ssize_t n = read(session->socket, buffer, READ_SIZE);
		if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
			return NULL;
		if (n > 0 && reader)
			TRY(nettrace_reader_feed(reader, buffer, n));
	}
}

/* shutdown() also ends the cleanup process's copy of the socket. */
static struct error *stop(struct snapshot *s, struct session *session,
			  struct nettrace_reader *reader)
{
	struct error *err = drain(s, session, reader);

	shutdown(session->socket, SHUT_RDWR);
	close_if_open(&session->socket);
	return err;
}

static struct error *take(struct snapshot *s)
{
	struct session session;

	/*
	 * The runtime names each type once, until it sees that no session wants types any more.
	 * While another session is open, it looks at that only when a session starts. This first
	 * one also lists the modules.
	 */
	TRY(start(s, 0, &session));
	TRY(stop(s, &session, s->rundown_reader));
	s->time = clock_now();
	TRY(start(s, SNAPSHOT_KEYWORDS, &session));
	struct error *err = begin(s);
	TRY(error_first(err, stop(s, &session, err ? NULL : s->reader)));
	TRY(put_sorted(s, UINT64_MAX));
	if (!nettrace_reader_ended(s->reader))
		return error_new("the process has ended, or has hung up");
	TRY(put_builtin(s, BUILTIN_END, 0, VALUES(TEXT("the snapshot was taken"))));
	return s->params->sink->flush(s->params->sink);
}

struct error *heap_snapshot_take(const struct heap_snapshot_params *params)
{
	static const struct nettrace_callbacks callbacks = { .event = on_event, .lost = on_lost };
	static const struct nettrace_callbacks for_rundown = { .event = on_rundown_event };
	struct snapshot s = { .params = params,
			      .closures.pid = params->target->pid,
			      .clock_offset = proc_clock_offset(params->target->pid) };

	TRY(session_cleanup_start(&s.cleanup_process, NULL));
	s.reader = nettrace_reader_new(&params->tables->schemas, &callbacks, &s);
	s.rundown_reader = nettrace_reader_new(&params->tables->schemas, &for_rundown, &s);
	struct error *err = take(&s);
	err = error_first(s.failure, err);
	session_cleanup_stop(&s.cleanup_process);
	nettrace_reader_free(s.reader);
	nettrace_reader_free(s.rundown_reader);
	sorter_deinit(&s.sorter);
	closure_names_deinit(&s.closures);
	vec_free(&s.payload);
	return err ? error_status(error_wrap(err, "cannot take a snapshot of process %d",
					     params->target->pid),
				  STATUS_TRACING) :
		     NULL;
}
