/*
 * The events of calls have no stacks, which would cost too much. So the caller is, in this order:
 * the user's frame of a stack taken inside a synchronous call; the user's method that is suspended
 * next; the one that was resumed last; or the one that is resumed when the call returns.
 */
#include "analysis/callers.h"

#include "analysis/stack_reason.h"

static void add_waiting(struct callers *c, struct caller_run *run, uint32_t call)
{
	vec_push(&c->waiting, (struct waiting_call){ call, run->first_waiting });
	run->first_waiting = c->waiting.len - 1;
}

/* Names the run's waiting calls that were open at `time`, and those that have no caller yet. */
static void name_waiting(struct callers *c, const struct request *request, struct caller_run *run,
			 const struct function *function, uint64_t time, bool names_ended)
{
	for (uint32_t i = run->first_waiting; i != NO_INDEX; i = c->waiting.at[i].next) {
		uint32_t call = c->waiting.at[i].call;
		uint64_t end = request->calls.at[call].end;
		if (names_ended ? !c->of_calls.at[call] : !end || time < end)
			c->of_calls.at[call] = function;
	}
	run->first_waiting = NO_INDEX;
}

static void add_return(struct callers *c, const struct request *request, const struct step *step)
{
	struct caller_run *run = &c->runs.at[step->run];
	const struct function **caller = &c->of_calls.at[step->other];
	const struct call *call = &request->calls.at[step->other];

	if (!*caller && call->run == step->run && !run->has_suspended &&
	    run->sampled_at >= call->start)
		*caller = run->sampled;
	*caller = *caller ?: run->resumed;
	if (!*caller && call->run != step->run)
		add_waiting(c, run, step->other);
}

static void add_step(struct callers *c, const struct request *request, const struct step *step,
		     struct await_frame frame)
{
	struct caller_run *run = &c->runs.at[step->run];

	switch (step->kind) {
	case STEP_CALL:
		c->of_calls.at[step->other] = run->resumed;
		run->has_suspended = false;
		add_waiting(c, run, step->other);
		break;
	case STEP_SLICE:
	case STEP_SAMPLE:
		/* A method that blocks on the task of a call has made that call. */
		if (step->function && run->has_suspended && step->state == STATE_WAIT)
			name_waiting(c, request, run, step->function, step->since, true);
		if (!step->function || run->has_suspended)
			break;
		run->sampled = step->function;
		run->sampled_at = step->kind == STEP_SLICE ? step->since : step->time;
		name_waiting(c, request, run, step->function, run->sampled_at, false);
		break;
	case STEP_SUSPEND:
		run->has_suspended = true;
		if (frame.is_user_code)
			name_waiting(c, request, run, frame.function, step->time, false);
		break;
	case STEP_RESUME:
		if (!frame.is_user_code)
			break;
		name_waiting(c, request, run, frame.function, step->time, true);
		run->resumed = frame.function;
		break;
	case STEP_RETURN:
		add_return(c, request, step);
		break;
	default:
		break;
	}
}

void callers_find(struct callers *c, struct await_names *names, const struct request *request)
{
	c->of_calls.len = c->of_steps.len = c->runs.len = c->waiting.len = 0;
	while (c->of_calls.len < request->calls.len)
		vec_push(&c->of_calls, NULL);
	while (c->runs.len < request->runs.len)
		vec_push(&c->runs, (struct caller_run){ .first_waiting = NO_INDEX });
	vec_each(step, &request->steps) {
		struct await_frame frame = { 0 };
		if (step->kind == STEP_SUSPEND || step->kind == STEP_RESUME)
			frame = await_names_frame(names, request->tag.route, step->site);
		vec_push(&c->of_steps, frame);
		add_step(c, request, step, frame);
	}
}

void callers_deinit(struct callers *c)
{
	vec_free(&c->of_calls);
	vec_free(&c->of_steps);
	vec_free(&c->runs);
	vec_free(&c->waiting);
}
