/* The runtime's streams, as they arrive at the pipeline: names for symbols, events for the merge.
 */
#include "base/clock.h"
#include "record/pipeline_internal.h"
#include "symbols/runtime_names.h"

/* It opens every stream with a description of the process, which we have from elsewhere. */
#define EVENTPIPE_PROVIDER "Microsoft-DotNETCore-EventPipe"
/* What a runtime may have had in its buffers when it was killed. */
#define UNSENT_TIME (250 * MILLISECOND)
#define MAX_THREAD_IDS 200000

void process_learn_thread(struct process *process, pid_t tid)
{
	long inner = process->has_inner_ids ? proc_status_number(process->pid, tid, "NSpid") : -1;

	if (inner <= 0)
		return;
	if (map_count(&process->outer_ids) >= MAX_THREAD_IDS)
		map_remove(&process->outer_ids, map_first(&process->outer_ids));
	*(pid_t *)map_intern_id(&process->outer_ids, inner, sizeof(tid)) = tid;
}

static uint32_t outer_tid(struct process *process, uint32_t inner)
{
	struct pipeline *p = process->pipeline;

	if (!process->has_inner_ids)
		return inner;
	if (!map_find_id(&process->outer_ids, inner) && process->ids_read_at != p->tick) {
		auto_vec pid_list tids = { 0 };
		process->ids_read_at = p->tick;
		proc_threads(process->pid, &tids);
		vec_each(tid, &tids)
			process_learn_thread(process, *tid);
	}
	const pid_t *outer = map_find_id(&process->outer_ids, inner);
	p->unmapped_events += !outer;
	return outer ? *outer : 0;
}

static bool carries_names(const struct stream *stream)
{
	return stream->role == SESSION_NAMES || stream->role == SESSION_RUNDOWN;
}

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct stream *stream = context;
	struct process *process = stream->process;
	struct pipeline *p = process->pipeline;
	struct record *record = &event->record;
	struct address_list addresses = { event->stack.addresses,
					  stream->role == SESSION_STREAM ? event->stack.depth : 0 };

	record->time -= process->clock_offset;
	if (event->sorted)
		stream->sorted_until = record->time;
	if (carries_names(stream)) {
		space_learn_names(process->space, record);
		return NULL;
	}
	if (strcmp(record->schema->provider, EVENTPIPE_PROVIDER) == 0)
		return NULL;
	record->pid = process->pid;
	record->tid = outer_tid(process, record->tid);
	record->cpu = CPU_UNKNOWN;
	pipeline_hold(p, process, record, addresses)->from_runtime = true;
	return NULL;
}

static void distrust_names(struct process *process, uint64_t time)
{
	process->names_end = MIN(process->names_end, time);
	if (!process->awaits_rundown)
		space_trust_names_until(process->space, process->names_end);
}

static void on_lost(void *context, uint64_t time, uint64_t count)
{
	struct stream *stream = context;
	struct process *process = stream->process;

	/* At each stop, the runtime tries to send the command line, and drops it if it is too long.
	 */
	if (carries_names(stream) && process->has_long_command_line && count < SESSION_ROLES)
		return;
	time -= process->clock_offset;
	pipeline_note_loss(process->pipeline, MIN(time, process->pipeline->tick),
			   carries_names(stream) ? "method names" : "runtime events", count);
	if (carries_names(stream))
		distrust_names(process, 0);
}

static void notify(struct process *process, const char *text)
{
	struct pipeline *p = process->pipeline;
	pipeline_hold_fact(p, FACT_NOTICE, p->tick, process, 0, VALUES(TEXT(text)));
}

static void on_end(struct stream *stream)
{
	struct process *process = stream->process;
	bool whole = stream->reader && nettrace_reader_ended(stream->reader);

	nettrace_reader_free(stream->reader);
	stream->reader = NULL;
	if (stream->role == SESSION_RUNDOWN) {
		process->awaits_rundown = false;
		space_await_rundown(process->space, false);
		distrust_names(process, whole ? NEVER : 0);
		if (!whole)
			notify(process, "The runtime did not list its methods, so those compiled "
					"before the recording have no names.");
	} else if (stream->role == SESSION_NAMES) {
		distrust_names(process, MIN(process->pipeline->tick, process->pipeline->end) -
						(whole ? 0 : UNSENT_TIME));
	} else if (!whole && !stream->broken) {
		notify(process, "The runtime was killed or stopped before it had sent all its "
				"events; about its last 100 ms are missing.");
	}
}

void pipeline_on_stream(struct process *process, const struct message *message)
{
	static const struct nettrace_callbacks callbacks = { .event = on_event, .lost = on_lost };
	struct stream *stream = &process->streams[message->stream.role];
	struct pipeline *p = process->pipeline;

	stream->process = process;
	stream->role = message->stream.role;
	stream->active_at = p->tick;
	if (!message->size) {
		on_end(stream);
		return;
	}
	if (stream->broken)
		return;
	if (!stream->reader)
		stream->reader =
			nettrace_reader_new(&p->config.tables->schemas, &callbacks, stream);
	struct error *err = nettrace_reader_feed(stream->reader, message->data, message->size);
	if (!err)
		return;
	auto_free char *why = error_text(err);
	auto_free char *text =
		xasprintf("The rest of a stream from the runtime is missing: %s.", why);
	error_free(err);
	notify(process, text);
	stream->broken = true;
	if (carries_names(stream))
		distrust_names(process, 0);
}
