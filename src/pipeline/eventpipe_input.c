#include "pipeline/eventpipe_input.h"

#include "base/clock.h"
#include "base/log.h"
#include "clr/schemas.h"
#include "pipeline/thread_ids.h"
#include "symbols/jit_events.h"
#include "trace/loss.h"

/* This provider opens every stream with a description of the process, which we already have. */
#define EVENTPIPE_PROVIDER "Microsoft-DotNETCore-EventPipe"
/* How much time the events that a killed runtime had not yet sent may cover. */
#define UNSENT_TIME (250 * MILLISECOND)
#define LONG_COMMAND_LINE 30000
#define MAX_NAMED_THREADS 100000
/* The method that awaits is within this many frames of the event. */
#define AWAIT_FRAMES 24

/* Adds a ThreadName record at a thread's first event. Without perf, nothing else announces it. */
static void name_thread(struct pipeline_process *process, const struct record *record)
{
	if (!record->tid || map_find_id(&process->named_threads, record->tid))
		return;
	if (map_count(&process->named_threads) >= MAX_NAMED_THREADS)
		map_clear(&process->named_threads);
	map_intern_id(&process->named_threads, record->tid, 0);
	auto_free char *name = proc_thread_name(process->proc_pid, (pid_t)record->tid);
	if (name)
		reorder_add_builtin(process->pipeline, BUILTIN_THREAD_NAME, record->time, process,
				    record->tid, VALUES(TEXT(name)));
}

static void learn_names(struct pipeline_process *process, const struct record *record)
{
	if (!process->pipeline->params.has_kernel && !process->mappings_are_fresh &&
	    record->schema->id == CLR_MODULE_LOAD) {
		address_space_read_mappings(process->space, 0);
		process->mappings_are_fresh = true;
	}
	jit_events_add(process->space,
		       process->pipeline->params.requests.await_sites ? &process->state_machines :
									NULL,
		       record);
}

static bool carries_names(const struct stream *stream)
{
	return stream->role == SESSION_NAMES || stream->role == SESSION_RUNDOWN;
}

/* Adds an Await record, whose stack emit.c reduces to the line of the await. */
static void add_await(struct pipeline_process *process, const struct nettrace_event *event)
{
	struct pipeline *p = process->pipeline;
	struct task_await await = request_await_of(&event->record);
	struct record record =
		builtin_record(BUILTIN_AWAIT, event->record.time, process->pid, event->record.tid,
			       &p->payload, VALUES(NUMBER(await.task), NUMBER(await.awaited)));

	if (await.task && record.tid)
		reorder_set_addresses(
			p, reorder_add(p, process, &record),
			(struct address_list){ event->stack.addresses,
					       MIN(event->stack.depth, AWAIT_FRAMES) });
}

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct stream *stream = context;
	struct pipeline_process *process = stream->process;
	struct pipeline *p = process->pipeline;
	struct record *record = &event->record;
	struct address_list addresses = { event->stack.addresses,
					  stream->role == SESSION_STREAM ||
							  stream->role == SESSION_EXCEPTIONS ?
						  event->stack.depth :
						  0 };

	record->time -= process->clock_offset;
	if (event->sorted)
		stream->sorted_until = record->time;
	if (carries_names(stream)) {
		learn_names(process, record);
		return NULL;
	}
	if (stream->role >= SESSION_REFRESH ||
	    strcmp(record->schema->provider, EVENTPIPE_PROVIDER) == 0)
		return NULL;
	record->pid = process->pid;
	record->tid = thread_ids_translate(process, record->tid);
	p->unmapped_events += process->has_inner_ids && !record->tid;
	if (!p->params.has_kernel)
		name_thread(process, record);
	record->cpu = CPU_UNKNOWN;
	if (stream->role == SESSION_AWAIT_STACKS) {
		add_await(process, event);
		return NULL;
	}

	struct pending_record *pending = reorder_add(p, process, record);

	reorder_set_addresses(p, pending, addresses);
	pending->from_runtime = true;
	pending->role = stream->role;
	p->streamed_pending++;
	return NULL;
}

static void mark_names_incomplete(struct pipeline_process *process, uint64_t time)
{
	process->names_end = MIN(process->names_end, time);
	if (!process->awaits_rundown)
		address_space_trust_names_until(process->space, process->names_end);
}

static void on_lost(void *context, uint64_t time, uint64_t count)
{
	struct stream *stream = context;
	struct pipeline_process *process = stream->process;

	/*
	 * Ignore a harmless loss: whenever a session stops, the runtime tries to send the command
	 * line, and counts it as lost if it is too long.
	 */
	if (carries_names(stream) && strlen(process->command_line) > LONG_COMMAND_LINE &&
	    count < SESSION_ROLES)
		return;
	/* Those stacks are only samples, so nothing depends on having all. */
	if (stream->role == SESSION_AWAIT_STACKS)
		return;
	time -= process->clock_offset;
	reorder_add_loss(process->pipeline, process, MIN(time, process->pipeline->tick),
			 carries_names(stream) ? LOST_METHOD_NAMES : LOST_RUNTIME_EVENTS, count);
	if (carries_names(stream))
		mark_names_incomplete(process, 0);
}

static void notify(struct pipeline_process *process, const char *what)
{
	struct pipeline *p = process->pipeline;
	auto_free char *text = xasprintf("The runtime of process %d %s", process->pid, what);

	reorder_add_builtin(p, BUILTIN_NOTICE, p->tick, process, 0, VALUES(TEXT(text)));
}

/* `was_cut` means that we hung up on the stream, which the target table reports. */
static void on_end(struct stream *stream, bool was_cut)
{
	struct pipeline_process *process = stream->process;
	bool complete = stream->reader && nettrace_reader_ended(stream->reader);
	bool broken = stream->broken;

	log_debug(DEBUG_PIPELINE, "process %d: the %s stream ends %s its end marker", process->pid,
		  session_role_name(stream->role), complete ? "with" : "without");
	nettrace_reader_free(stream->reader);
	*stream = (struct stream){ .process = process, .role = stream->role };
	if (stream->role == SESSION_RUNDOWN) {
		process->awaits_rundown = false;
		address_space_await_rundown(process->space, false);
		mark_names_incomplete(process, complete ? NEVER : 0);
		if (!complete)
			notify(process, "did not list its methods, so those compiled "
					"before the recording have no names.");
	} else if (stream->role == SESSION_NAMES) {
		mark_names_incomplete(process,
				      MIN(process->pipeline->tick, process->pipeline->end) -
					      (complete ? 0 : UNSENT_TIME));
	} else if (!complete && !broken && !was_cut && stream->role != SESSION_AWAIT_STACKS &&
		   stream->role != SESSION_COUNTERS && stream->role < SESSION_REFRESH) {
		notify(process, "was killed or stopped before it had sent all its "
				"events; about its last 100 ms are missing.");
	}
}

void eventpipe_input_add(struct pipeline_process *process, const struct message *message)
{
	static const struct nettrace_callbacks callbacks = { .event = on_event, .lost = on_lost };
	struct stream *stream = &process->streams[message->about.role];
	struct pipeline *p = process->pipeline;

	stream->process = process;
	stream->role = message->about.role;
	process->mappings_are_fresh = false;
	stream->active_at = p->tick;
	if (!message->size) {
		on_end(stream, message->about.time);
		return;
	}
	if (stream->broken)
		return;
	if (!stream->reader)
		stream->reader =
			nettrace_reader_new(&p->params.tables->schemas, &callbacks, stream);
	struct error *err = nettrace_reader_feed(stream->reader, message->data, message->size);
	if (!err)
		return;
	auto_free char *why = error_text(err);
	auto_free char *text =
		xasprintf("sent unreadable data, so the rest of that stream is ignored: %s.", why);
	error_free(err);
	notify(process, text);
	stream->broken = true;
	if (carries_names(stream))
		mark_names_incomplete(process, 0);
}

void eventpipe_input_forget(struct pipeline_process *process)
{
	for (enum session_role role = 0; role < SESSION_ROLES; role++)
		nettrace_reader_free(process->streams[role].reader);
	map_clear(&process->named_threads);
	state_machines_deinit(&process->state_machines);
}
