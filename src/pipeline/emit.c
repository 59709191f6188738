#include "pipeline/emit.h"

#include "base/clock.h"
#include "base/text.h"
#include "clr/events.h"
#include "clr/libraries.h"
#include "nettrace/encoder.h"
#include "pipeline/request_filter.h"
#include "pipeline/thread_ids.h"

/* The runtime's own stack walk stops after this many frames. */
#define RUNTIME_STACK_LIMIT 100

struct emitted_thread {
	char name[16];
	bool started, has_switched;
	/*
	 * The time of the thread's exit, or 0. CPU-wide sources still report the thread for a
	 * moment after that.
	 */
	uint64_t ended;
	location_list switch_stack;
};

void emit_forget_threads(struct pipeline_process *process, uint64_t time)
{
	map_each(struct emitted_thread, thread, &process->threads) {
		if (time != NEVER && (!thread->ended || thread->ended > time))
			continue;
		vec_free(&thread->switch_stack);
		map_remove(&process->threads, thread);
	}
}

void emit_record(struct pipeline *p, struct record *record)
{
	struct sink *sink = p->params.sink;

	if (record->time < p->emitted_time) {
		record->true_time = record->time;
		record->time = p->emitted_time;
	}
	p->emitted_time = record->time;
	stack_quality_add(&p->quality, &p->params.tables->frames, record->stack);
	pipeline_set_in_sink(p, true);
	if (!p->begun && sink->begin)
		p->failure = sink->begin(sink, &p->params.info);
	p->begun = true;
	if (!p->failure)
		p->failure = sink->record(sink, record);
	pipeline_set_in_sink(p, false);
}

static bool only_writes_events(const struct location *frame)
{
	static const char *const prefixes[] = { "System.Diagnostics.Tracing.", "System.Runtime.EH.",
						"IL_STUB_" };

	if (frame->function->kind != MODULE_MANAGED)
		return frame->function->kind != MODULE_MARKER;
	for (size_t i = 0; frame->function->name && i < ARRAY_SIZE(prefixes); i++) {
		if (text_starts(frame->function->name, prefixes[i]))
			return true;
	}
	return false;
}

/*
 * Returns the stack without the leaf frames that only write the event. A stack with no other
 * managed frame is returned whole, as we cannot tell where the writing begins.
 */
static struct stack without_event_writing(struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++) {
		if (!only_writes_events(stack.frames[i]))
			return (struct stack){ stack.frames + i, stack.depth - i };
	}
	return stack;
}

/* Gives each method that was inlined at a location a frame of its own. */
static void expand_inlined(location_list *frames)
{
	size_t count = frames->len;

	for (size_t i = 0; i < count; i++) {
		for (const struct location *at = frames->at[i]; at; at = at->call)
			vec_push(frames, at);
	}
	size_t depth = frames->len - count;
	/* If they do not all fit, the stack stays as it was. */
	if (depth <= MAX_STACK_DEPTH)
		memmove(frames->at, frames->at + count, depth * sizeof(*frames->at));
	frames->len = depth <= MAX_STACK_DEPTH ? depth : count;
}

static struct stack complete_stack(struct pipeline *p, const struct pending_record *pending)
{
	location_list_set(&p->frames, pending->record.stack);
	if (pending->process && pending->deferred) {
		unwind_resume(pending->process->unwinder, pending->deferred, pending->record.time,
			      &p->frames);
	} else if (pending->process && pending->addresses) {
		unwind_name_addresses(
			pending->process->unwinder,
			(struct address_list){ pending->addresses->at, pending->addresses->len },
			pending->record.time, &p->frames);
		if (pending->addresses->len >= RUNTIME_STACK_LIMIT)
			vec_push(&p->frames, p->params.tables->frames.cut);
	}
	if (pending->process)
		address_space_retract(pending->process->space, &p->frames, pending->record.time);
	for (size_t i = 0; pending->has_only_methods && i < p->frames.len; i++)
		p->frames.at[i] = &p->frames.at[i]->function->anywhere;
	if (p->params.tables->frames.has_inlined && p->frames.len)
		expand_inlined(&p->frames);
	struct stack stack = stack_of(&p->frames);
	return pending->from_runtime && !is_runtime_sample(pending->record.schema) ?
		       without_event_writing(stack) :
		       stack;
}

static void start_thread(struct pipeline *p, struct pipeline_process *process,
			 struct emitted_thread *thread, const struct record *fork)
{
	const struct emitted_thread *parent = map_find_id(
		&process->threads, cursor_peek(record_payload(fork), 0, sizeof(uint32_t)));

	if (thread->ended)
		*thread = (struct emitted_thread){ .switch_stack = thread->switch_stack };
	if (thread->started)
		return;
	thread->started = true;
	/* A thread created during the attach may already have its own name, read from /proc. */
	if (parent && !*thread->name)
		memcpy(thread->name, parent->name, sizeof(thread->name));
	struct record record = builtin_record(BUILTIN_THREAD_START, fork->time, fork->pid,
					      fork->tid, &p->payload, VALUES(TEXT(thread->name)));
	emit_record(p, &record);
}

static void emit_thread_record(struct pipeline *p, struct pipeline_process *process,
			       struct record *record, bool completes_switch)
{
	/* A thread may still sleep and be woken after its exit is reported. */
	if (record->schema && record->schema->builtin == BUILTIN_WAKEUP &&
	    !map_find_id(&process->threads, record->tid))
		return;
	struct emitted_thread *thread =
		map_intern_id(&process->threads, record->tid, sizeof(*thread));
	enum builtin_event builtin = record->schema ? record->schema->builtin : BUILTIN_NONE;

	/* When another thread calls exec, it takes over the id of the ended main thread. */
	if (thread->ended && builtin == BUILTIN_THREAD_NAME && record->pid == record->tid)
		start_thread(p, process, thread, record);
	if (thread->ended && builtin != BUILTIN_THREAD_START)
		return;
	switch (builtin) {
	case BUILTIN_NONE:
		location_list_set(&thread->switch_stack, record->stack);
		return;
	case BUILTIN_THREAD_START:
		start_thread(p, process, thread, record);
		return;
	case BUILTIN_THREAD_NAME: {
		auto_free char *name = record_text(record, "Name");
		strncpy(thread->name, name, sizeof(thread->name) - 1);
		break;
	}
	case BUILTIN_ALREADY_WAITING:
		if (thread->has_switched &&
		    !completes_switch) /* A switch has already told the thread's state. */
			return;
		break;
	case BUILTIN_SWITCH_OUT:
		thread->has_switched = true;
		if (!record->stack.depth)
			record->stack = stack_of(&thread->switch_stack);
		thread->switch_stack.len = 0;
		break;
	case BUILTIN_SWITCH_IN:
		thread->has_switched = true;
		thread->switch_stack.len = 0; /* Drop any stack whose switch-out was lost. */
		break;
	case BUILTIN_THREAD_EXIT:
		thread->ended = record->time;
		break;
	default:
		break;
	}
	emit_record(p, record);
}

static bool is_about_the_recording(const struct record *record)
{
	enum builtin_event builtin = record->schema ? record->schema->builtin : BUILTIN_NONE;
	return builtin == BUILTIN_LOST || builtin == BUILTIN_NOTICE || builtin == BUILTIN_RUNTIME ||
	       builtin == BUILTIN_REQUEST_COVERAGE;
}

/*
 * Translates the lock owner's thread id, the only field in which the runtime names another thread.
 * The payload is our own copy, so it is changed in place.
 */
static void translate_lock_owner(struct pipeline_process *process, const struct record *record)
{
	struct clr_event event = clr_decode(record);
	uint64_t outer = thread_ids_translate(process, event.contention.owner_tid);

	if (event.contention.owner_field)
		memcpy((void *)event.contention.owner_field, &outer, sizeof(outer));
}

/* Returns the innermost state machine of an Await's stack, or no frame if that has no line. */
static struct stack await_line(struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct location *frame = stack.frames[i];

		if (frame->function->is_state_machine)
			return (struct stack){ stack.frames + i,
					       frame->document ||
						       (frame->pdb &&
							!assembly_is_library(
								frame->function->module->name)) };
	}
	return (struct stack){ 0 };
}

static void emit_estimate(void *context, struct record *record)
{
	emit_record(context, record);
}

void emit_last_estimates(struct pipeline_process *process, uint64_t time)
{
	exception_estimates_finish(&process->exceptions, process->pid, time, emit_estimate,
				   process->pipeline);
}

/* Follows what the budget has turned down. Returns false if the record is not for the sink. */
static bool apply_thinning(struct pipeline_process *process, const struct pending_record *pending)
{
	const struct record *record = &pending->record;
	enum builtin_event builtin = record->schema ? record->schema->builtin : BUILTIN_NONE;

	if (builtin == BUILTIN_THINNING) {
		auto_free char *source = record_text(record, "Source");
		enum thinning_step step = record_number(record, "Step");

		if (strcmp(source, THINNED_STACKS) == 0)
			process->drops_stacks = step;
		else
			exception_estimates_set_step(&process->exceptions, step);
	}
	if (builtin == BUILTIN_PROCESS_EXIT)
		emit_last_estimates(process, record->time);
	if (pending->role == SESSION_COUNTERS && record->schema)
		exception_estimates_count(&process->exceptions, record, emit_estimate,
					  process->pipeline);
	return pending->role != SESSION_COUNTERS &&
	       pending->role != (process->drops_stacks ? SESSION_STREAM : SESSION_THINNED_STREAM);
}

void emit_pending(struct pipeline *p, struct pending_record *pending)
{
	struct record *record = &pending->record;
	struct pipeline_process *process = pending->process;

	if (is_about_the_recording(record))
		record->time = MAX(MIN(record->time, p->end), p->emitted_time);
	else if (record->time > p->end)
		return;
	if (process && !apply_thinning(process, pending))
		return;
	if ((pending->user_events_provider &&
	     !user_event_decode(&process->user_events, &p->params.tables->schemas,
				pending->user_events_provider, record)) ||
	    record->size > MAX_PAYLOAD) {
		reorder_add_loss(p, NULL, record->time, "oversized or malformed events", 1);
		return;
	}
	if (pending->from_runtime && p->params.requests.enabled &&
	    !request_filter_apply(p, pending))
		return;
	if (pending->from_runtime && process && process->has_inner_ids &&
	    clr_event_of(record->schema) == CLR_CONTENTION_START)
		translate_lock_owner(process, record);
	record->stack = complete_stack(p, pending);
	if (process && record->schema)
		exception_estimates_note(&process->exceptions, record);
	if (record->schema && record->schema->builtin == BUILTIN_AWAIT) {
		record->stack = await_line(record->stack);
		/* An await without a line can still link a caller to its callee. */
		if (!record->stack.depth && !record_number(record, "Awaited"))
			return;
	}
	if (!record->schema ||
	    (record->schema->builtin && record->tid && record->schema->builtin != BUILTIN_SAMPLE))
		emit_thread_record(p, process, record, pending->completes_switch);
	else
		emit_record(p, record);
}
