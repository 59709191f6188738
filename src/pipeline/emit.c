/*
 * The pipeline's last stage: records leave the merge in time order, and are completed for the sink.
 */
#include "base/clock.h"
#include "base/text.h"
#include "clr/schemas.h"
#include "nettrace/encoder.h"
#include "pipeline/state.h"

/* The runtime's own stack walk stops after this many frames. */
#define RUNTIME_STACK_LIMIT 100

struct thread {
	char name[16];
	bool started, has_switched;
	uint64_t ended; /* CPU-wide sources go on reporting a thread for a moment after that */
	frame_list switch_stack;
};

void process_forget_threads(struct process *process, uint64_t time)
{
	map_each(struct thread, thread, &process->threads) {
		if (time != NEVER && (!thread->ended || thread->ended > time))
			continue;
		vec_free(&thread->switch_stack);
		map_remove(&process->threads, thread);
	}
}

void pipeline_emit(struct pipeline *p, struct record *record)
{
	struct sink *sink = p->config.sink;

	if (record->time < p->released) {
		record->true_time = record->time;
		record->time = p->released;
	}
	p->released = record->time;
	stack_quality_add(&p->quality, &p->config.tables->frames, record->stack);
	pipeline_set_in_sink(p, true);
	if (!p->begun && sink->begin)
		p->failure = sink->begin(sink, &p->config.info);
	p->begun = true;
	if (!p->failure)
		p->failure = sink->record(sink, record);
	pipeline_set_in_sink(p, false);
}

static bool only_writes_events(const struct frame *frame)
{
	static const char *const prefixes[] = { "System.Diagnostics.Tracing.", "System.Runtime.EH.",
						"IL_STUB_" };

	if (frame->module->kind != MODULE_MANAGED)
		return frame->module->kind != MODULE_MARKER;
	for (size_t i = 0; frame->name && i < ARRAY_SIZE(prefixes); i++) {
		if (text_starts(frame->name, prefixes[i]))
			return true;
	}
	return false;
}

/* On a thread that runs no managed code, there is no telling where the writing begins. */
static struct stack without_event_writing(struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++) {
		if (!only_writes_events(stack.frames[i]))
			return (struct stack){ stack.frames + i, stack.depth - i };
	}
	return stack;
}

static struct stack complete_stack(struct pipeline *p, const struct held *held)
{
	frame_list_set(&p->frames, held->record.stack);
	if (held->shelved) {
		unwind_resume(held->process->unwinder, held->shelved, held->record.time,
			      &p->frames);
	} else if (held->addresses.len) {
		unwind_name_addresses(held->process->unwinder, held->addresses, held->record.time,
				      &p->frames);
		if (held->addresses.len >= RUNTIME_STACK_LIMIT)
			vec_push(&p->frames, p->config.tables->frames.cut);
	}
	if (held->process)
		space_retract(held->process->space, &p->frames, held->record.time);
	struct stack stack = stack_of(&p->frames);
	return held->from_runtime && !is_runtime_sample(held->record.schema) ?
		       without_event_writing(stack) :
		       stack;
}

static void start_thread(struct pipeline *p, struct process *process, struct thread *thread,
			 const struct record *fork)
{
	const struct thread *parent = map_find_id(
		&process->threads, cursor_peek(record_payload(fork), 0, sizeof(uint32_t)));

	if (thread->ended)
		*thread = (struct thread){ .switch_stack = thread->switch_stack };
	if (thread->started)
		return;
	thread->started = true;
	/* One born during the attach has already been listed, with the name that it took later. */
	if (parent && !*thread->name)
		memcpy(thread->name, parent->name, sizeof(thread->name));
	struct record record = fact_record(FACT_THREAD_START, fork->time, fork->pid, fork->tid,
					   &p->payload, VALUES(TEXT(thread->name)));
	pipeline_emit(p, &record);
}

static void release_thread_record(struct pipeline *p, struct process *process,
				  struct record *record)
{
	/* A thread may still sleep and be woken after its exit is reported. */
	if (record->schema && record->schema->fact == FACT_WAKEUP &&
	    !map_find_id(&process->threads, record->tid))
		return;
	struct thread *thread = map_intern_id(&process->threads, record->tid, sizeof(*thread));
	enum fact fact = record->schema ? record->schema->fact : FACT_NONE;

	/* After an exec by another thread, that one has the main thread's id. */
	if (thread->ended && fact == FACT_THREAD_NAME && record->pid == record->tid)
		start_thread(p, process, thread, record);
	if (thread->ended && fact != FACT_THREAD_START)
		return;
	switch (fact) {
	case FACT_NONE:
		frame_list_set(&thread->switch_stack, record->stack);
		return;
	case FACT_THREAD_START:
		start_thread(p, process, thread, record);
		return;
	case FACT_THREAD_NAME: {
		auto_free char *name = record_text(record, "Name");
		strncpy(thread->name, name, sizeof(thread->name) - 1);
		break;
	}
	case FACT_ALREADY_WAITING:
		if (thread->has_switched) /* and so its state is known from that */
			return;
		break;
	case FACT_SWITCH_OUT:
		thread->has_switched = true;
		if (!record->stack.depth)
			record->stack = stack_of(&thread->switch_stack);
		thread->switch_stack.len = 0;
		break;
	case FACT_SWITCH_IN:
		thread->has_switched = true;
		thread->switch_stack.len = 0; /* its switch-out was lost */
		break;
	case FACT_THREAD_EXIT:
		thread->ended = record->time;
		break;
	default:
		break;
	}
	pipeline_emit(p, record);
}

static bool is_about_the_recording(const struct record *record)
{
	enum fact fact = record->schema ? record->schema->fact : FACT_NONE;
	return fact == FACT_LOST || fact == FACT_NOTICE || fact == FACT_RUNTIME;
}

/* The one field in which the runtime names another thread. The payload is our own copy. */
static void translate_lock_owner(struct process *process, const struct record *record)
{
	void *field = (void *)record_field(record, "LockOwnerThreadID", sizeof(uint64_t));
	uint64_t outer = process_outer_tid(process, record_number(record, "LockOwnerThreadID"));

	if (field)
		memcpy(field, &outer, sizeof(outer));
}

void pipeline_release(struct pipeline *p, struct held *held)
{
	struct record *record = &held->record;
	struct process *process = held->process;

	if (is_about_the_recording(record))
		record->time = MAX(MIN(record->time, p->end), p->released);
	else if (record->time > p->end)
		return;
	if ((held->user_events_provider &&
	     !user_event_decode(&process->user_events, &p->config.tables->schemas,
				held->user_events_provider, record)) ||
	    record->size > MAX_PAYLOAD) {
		pipeline_note_loss(p, record->time, "oversized or malformed events", 1);
		return;
	}
	if (held->from_runtime && process->has_inner_ids &&
	    clr_event_of(record->schema) == CLR_CONTENTION_START)
		translate_lock_owner(process, record);
	record->stack = complete_stack(p, held);
	if (!record->schema ||
	    (record->schema->fact && record->tid && record->schema->fact != FACT_SAMPLE))
		release_thread_record(p, process, record);
	else
		pipeline_emit(p, record);
}
