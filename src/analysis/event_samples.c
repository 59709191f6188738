#include "analysis/event_samples.h"

#include "analysis/attribution.h"
#include "analysis/emit.h"
#include "clr/method_name.h"

static const struct location *type_label(struct analysis *a, struct cursor type)
{
	auto_free char *readable = clr_readable_type(type);

	return frames_marker(&a->config.tables->frames, *readable ? readable : "[unknown type]");
}

static void add_compilation(struct analysis *a, const struct sample *at,
			    const struct clr_method *method)
{
	uint64_t since = 0;

	if (at->thread) {
		since = analysis_thread(a, at->thread)->jit_since;
		analysis_thread(a, at->thread)->jit_since = 0;
	}
	vec_push(&a->compilations, (struct compilation){ .name = clr_readable_method(method),
							 .time = at->start,
							 .duration = since ? at->start - since : 0,
							 .size = method->size,
							 .tier = method->tier });
}

/*
 * Adds an allocation. A runtime's ticks come at a fixed distance, and so can hit one type of a loop
 * every time. They count only until that runtime sends a random sample.
 */
static void add_allocation(struct analysis *a, const struct clr_event *event, struct sample sample)
{
	bool is_tick = event->id == CLR_ALLOCATION_TICK;
	bool *has_samples = vec_slot(&a->samples_allocations,
				     sample.thread ? sample.thread->process->index : 0);

	*has_samples |= !is_tick;
	if (is_tick && *has_samples)
		return;
	sample.weight = event->allocation.bytes;
	a->allocated += sample.weight;
	a->allocated_by_ticks += is_tick ? sample.weight : 0;
	analysis_emit_sample(a, VIEW_ALLOC, sample, type_label(a, event->allocation.type));
}

static void add_runtime_event(struct analysis *a, const struct record *record, struct sample sample)
{
	struct clr_event event = clr_decode(record);

	sample.self = attribution_user_frame(sample.stack);
	if (a->config.wants_heap_graph || analysis_wants(a, VIEW_HEAP))
		heap_graph_add(&a->heap, record);
	if (sample.thread)
		heap_sizes_add(&a->heap_sizes, sample.thread->process, record->time, &event);
	if (analysis_wants(a, VIEW_ALLOC) &&
	    (event.id == CLR_ALLOCATION_TICK || event.id == CLR_ALLOCATION_SAMPLED)) {
		add_allocation(a, &event, sample);
	} else if (analysis_wants(a, VIEW_EXCEPTIONS) && event.id == CLR_EXCEPTION) {
		auto_free char *message = clr_text(event.exception.message);
		sample.message = message;
		analysis_emit_sample(a, VIEW_EXCEPTIONS, sample,
				     type_label(a, event.exception.type));
	} else if (event.id == CLR_GC_TRIGGERED) {
		sample.state =
			gc_reason_is_induced(event.collection.reason) ? STATE_OTHER : STATE_GC;
		analysis_emit_sample(a, VIEW_GC_TRIGGERS, sample, NULL);
	} else if (event.id == CLR_POOL_ADJUSTMENT) {
		a->starvations += event.pool_was_starved;
	} else if (event.id == CLR_JIT_STARTED && sample.thread) {
		analysis_thread(a, sample.thread)->jit_since = record->time;
	} else if (event.id == CLR_METHOD_LOAD && a->config.wants_compilations &&
		   a->compilations.len < MAX_LISTED) {
		add_compilation(a, &sample, &event.method);
	}
}

bool analysis_is_chosen_event(struct analysis *a, const struct schema *schema)
{
	uint8_t *match = vec_slot(&a->event_matches, schema->index);
	const char *wanted = a->config.event_name;

	if (!*match) {
		auto_free char *label = schema_label(schema);
		size_t len = strlen(schema->provider);
		if (strncasecmp(wanted, label, len) == 0 &&
		    (wanted[len] == '/' || wanted[len] == ':'))
			wanted += len + 1;
		*match = 1 + (strcasecmp(wanted, label + len + 1) == 0);
	}
	return *match == 2;
}

/* Adds a sample from the runtime's own sampler, which samples running and blocked threads alike. */
static void add_runtime_sample(struct analysis *a, const struct record *record,
			       struct sample sample)
{
	struct stack_reason from_stack = stack_reason_of(&a->reasons.roles, sample.stack, "");

	a->has_runtime_samples = true;
	sample.state = runtime_sampler_state(record, &from_stack);
	if (!a->model.has_states) {
		struct sample slice = sample;
		slice.start -= MIN(sample.weight, slice.start);
		slice.self = attribution_user_frame(slice.stack);
		analysis_add_step(a, STEP_SLICE, &slice);
	}
	if (sample.state < FIRST_BLOCKED_STATE || !sample.thread) {
		analysis_emit_sample(a, VIEW_CPU, sample, NULL);
		analysis_emit_sample(a, VIEW_THREAD_TIME, sample, NULL);
		return;
	}
	sample.for_task = from_stack.for_task;
	sample.self = attribution_waiting_frame(sample.stack, sample.state, &from_stack);
	analysis_emit_wait(a, sample);
}

static void add_wait_sample(struct analysis *a, const struct record *record, struct sample sample)
{
	struct stack_reason from_stack =
		stack_reason_of(&a->reasons.roles, sample.stack, sample.thread->name);

	a->has_wait_samples = true;
	sample.weight = record_number(record, "PeriodNs");
	sample.state =
		sample.thread->lock.since && from_stack.in_futex ? STATE_LOCK : from_stack.reason;
	sample_set_wait_stack(&sample, sample.stack, &from_stack);
	if (sample.state != STATE_IDLE)
		analysis_emit_sample(a, VIEW_BLOCKED, sample, a->state_labels[sample.state]);
}

static void add_estimated_exceptions(struct analysis *a, const struct record *record,
				     struct sample sample)
{
	struct cursor c = record_payload(record);
	auto_free char *message = record_text(record, "Message");

	sample.weight = cursor_u64(&c);
	sample.message = message;
	sample.self = attribution_user_frame(sample.stack);
	a->estimated_exceptions += sample.weight;
	analysis_emit_sample(a, VIEW_EXCEPTIONS, sample, type_label(a, cursor_wide(&c)));
}

void event_samples_add(struct analysis *a, const struct thread *thread, const struct record *record,
		       uint64_t sampled_ns)
{
	struct sample sample = { .thread = thread,
				 .start = record->time,
				 .end = record->time,
				 .weight = 1,
				 .stack = record->stack };

	cpu_ledger_add(&a->cpu, &a->model, record, a->from);
	if (analysis_wants(a, VIEW_EVENT) && analysis_is_chosen_event(a, record->schema)) {
		struct sample event = sample;
		bool is_sample = record->schema->builtin == BUILTIN_SAMPLE ||
				 is_runtime_sample(record->schema);
		event.self = is_sample ? 0 : attribution_user_frame(event.stack);
		analysis_emit_sample(a, VIEW_EVENT, event, NULL);
	}
	if (record->schema->builtin == BUILTIN_SAMPLE) {
		sample.weight = cursor_peek(record_payload(record), 0, sizeof(uint64_t));
		sample.in_pause = thread && thread->process->gc.pause.start;
		analysis_add_step(a, STEP_SAMPLE, &sample);
		analysis_emit_sample(a, VIEW_CPU, sample, NULL);
		if (a->model.has_states)
			analysis_emit_sample(a, VIEW_THREAD_TIME, sample, NULL);
	} else if (record->schema->builtin == BUILTIN_WAIT_SAMPLE && thread &&
		   !a->model.has_states) {
		add_wait_sample(a, record, sample);
	} else if (is_runtime_sample(record->schema)) {
		sample.weight = sampled_ns;
		add_runtime_sample(a, record, sample);
	} else if (record->schema->builtin == BUILTIN_ESTIMATED_EXCEPTIONS) {
		add_estimated_exceptions(a, record, sample);
	} else if (record->schema->is_clr) {
		add_runtime_event(a, record, sample);
	}
}
