#include "analysis/emit.h"

#include "analysis/attribution.h"
#include "model/runs.h"

void analysis_add_step(struct analysis *a, enum step_kind kind, const struct sample *sample)
{
	const struct request *request = request_of_thread(sample->thread);

	if (!request || !a->model.requests.keeps_steps)
		return;
	uint32_t self = kind == STEP_SAMPLE ? attribution_user_frame(sample->stack) : sample->self;
	const struct location *frame = sample->stack.depth ? sample->stack.frames[self] : NULL;
	frame = frame && function_is_user_code(frame->function) ? frame : NULL;
	if (request->tag.route)
		await_names_learn(&a->await_names, request->tag.route, sample->stack);
	runs_add_step(&a->model, sample->thread,
		      (struct step){ .kind = kind,
				     .since = sample->start,
				     .time = sample->end,
				     .state = sample->state,
				     .function = frame ? frame->function : NULL,
				     .location = frame },
		      analysis_wants(a, VIEW_ASYNC) ? sample->stack : (struct stack){ 0 });
}

void analysis_emit_sample(struct analysis *a, enum view view, struct sample sample,
			  const struct location *label)
{
	if (!analysis_wants(a, view))
		return;
	if (view == VIEW_THREAD_TIME && sample.state == STATE_IDLE &&
	    a->config.filter.without_idle) {
		a->idle_left_out += filter_needs_request(&a->config.filter) ? 0 : sample.weight;
		return;
	}
	if (label || !sample.stack.depth) {
		a->stack.len = 0;
		if (label)
			vec_push(&a->stack, label);
		for (uint32_t i = 0; i < sample.stack.depth; i++)
			vec_push(&a->stack, sample.stack.frames[i]);
		if (!sample.stack.depth)
			vec_push(&a->stack, frames_marker(&a->config.tables->frames, "[no stack]"));
		/* No code of the process is to blame for what the recording costs. */
		if (label)
			sample.self = sample.state == STATE_TRACING ? 0 : sample.self + 1;
		sample.stack = stack_of(&a->stack);
	}
	sample.view = view;
	route_queue_add_sample(&a->route_queue, &sample, request_of_thread(sample.thread));
}

static struct stack drop_leaves(struct stack stack, uint32_t count)
{
	return count ? (struct stack){ stack.frames + count, stack.depth - count } : stack;
}

void sample_set_wait_stack(struct sample *sample, struct stack stack,
			   const struct stack_reason *from_stack)
{
	uint32_t hidden = sample->state == STATE_IO || sample->state == STATE_OTHER ?
				  0 :
				  MIN(from_stack->innermost_managed ?: from_stack->caller,
				      from_stack->caller);

	sample->stack = drop_leaves(stack, hidden);
	sample->self = attribution_waiting_frame(stack, sample->state, from_stack) - hidden;
	sample->for_task = from_stack->for_task;
	sample->in_runtime = !from_stack->explicit;
	sample->in_library = from_stack->native_lock || sample->self + hidden != from_stack->caller;
}

void analysis_emit_wait(struct analysis *a, struct sample sample)
{
	analysis_emit_sample(a, VIEW_THREAD_TIME, sample, a->state_labels[sample.state]);
	if (sample.state != STATE_RUNNABLE && sample.state != STATE_IDLE)
		analysis_emit_sample(a, VIEW_BLOCKED, sample, a->state_labels[sample.state]);
}
