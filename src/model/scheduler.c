#include "model/scheduler.h"

#include "base/clock.h"
#include "model/processes.h"

/* A wake-up can come this long before the switch-out of the wait that it ends. */
#define EARLY_WAKEUP (MILLISECOND / 10)

enum sched_state scheduler_state(const struct model *model, const struct thread *thread)
{
	/* Wake-ups have their own ring, so they show a wait's end even if switches are lost. */
	bool wakeup_would_show = thread->state == SCHED_BLOCKED && model->has_wakeups &&
				 model->wakeups_lost_at <= thread->since;

	if (model->switches_lost_at > thread->since && !wakeup_would_show)
		return SCHED_UNKNOWN;
	/* A thread that never switches has been on a CPU all along, if it was sampled there. */
	return !thread->state_known && thread->has_cpu_samples ? SCHED_RUNNING : thread->state;
}

/* Ends the present slice and begins one in `next`. `wakeup` is the record that ends it, or NULL. */
static void change_state(struct model *model, struct thread *thread, uint64_t time,
			 enum sched_state next, const struct record *wakeup)
{
	struct state_slice slice = { .thread = thread,
				     .start = thread->since,
				     .end = time,
				     .state = scheduler_state(model, thread),
				     .was_woken = wakeup };

	if (wakeup) {
		slice.waker_pid = record_number(wakeup, "WakerPid");
		slice.waker_tid = record_number(wakeup, "WakerTid");
	}
	if (slice.state == SCHED_BLOCKED || slice.state == SCHED_RUNNABLE)
		slice.stack = stack_of(&thread->stack);
	if (time > thread->since && model->listener.slice)
		model->listener.slice(model->listener.context, &slice);
	thread->spent[slice.state] += time - thread->since;
	thread->state = next;
	thread->since = time;
}

/*
 * Sets the thread's state so far, if it is not known yet. A thread's first record implies what the
 * thread was doing until then.
 */
static void assume_state(struct thread *thread, enum sched_state state)
{
	if (!thread->state_known)
		thread->state = state;
	thread->state_known = true;
}

static void switch_out(struct model *model, struct thread *thread, const struct record *record)
{
	const struct gc_state *gc = &thread->process->gc;
	bool preempted = cursor_peek(record_payload(record), 0, 1);

	assume_state(thread, SCHED_RUNNING);
	if (thread->state != SCHED_RUNNING) /* Its switch-in is missing. */
		thread->state = SCHED_UNKNOWN;
	change_state(model, thread, record->time, preempted ? SCHED_RUNNABLE : SCHED_BLOCKED, NULL);
	thread_keep_stack(model, &thread->stack, record->stack);
	thread->suspended_before = gc_suspended_time(gc, record->time);
	thread->blocked_in_suspension = gc->suspended_since;
	if (record->time - thread->woken_early > EARLY_WAKEUP)
		thread->woken_early = 0;
}

static void switch_in(struct model *model, struct thread *thread, uint64_t time)
{
	assume_state(thread, SCHED_RUNNABLE);
	if (thread->state == SCHED_RUNNING) /* Its switch-out is missing. */
		thread->state = SCHED_UNKNOWN;
	if (thread->state == SCHED_BLOCKED && thread->woken_early)
		thread->state = SCHED_RUNNABLE;
	thread->woken_early = 0;
	change_state(model, thread, time, SCHED_RUNNING, NULL);
}

void scheduler_add(struct model *model, struct thread *thread, const struct record *record)
{
	switch (record->schema->builtin) {
	case BUILTIN_SAMPLE:
		thread->has_cpu_samples = true;
		break;
	case BUILTIN_THREAD_START:
		if (!thread->state_known)
			thread->start = thread->since = record->time;
		assume_state(thread, SCHED_RUNNABLE);
		break;
	case BUILTIN_ALREADY_WAITING:
		model->has_states = true;
		assume_state(thread, SCHED_BLOCKED);
		thread_keep_stack(model, &thread->stack, record->stack);
		break;
	case BUILTIN_SWITCH_OUT:
		model->has_states = true;
		switch_out(model, thread, record);
		break;
	case BUILTIN_SWITCH_IN:
		model->has_states = true;
		switch_in(model, thread, record->time);
		break;
	case BUILTIN_WAKEUP:
		model->has_wakeups = true;
		assume_state(thread, SCHED_BLOCKED);
		if (thread->state == SCHED_BLOCKED)
			change_state(model, thread, record->time, SCHED_RUNNABLE, record);
		else if (thread->state == SCHED_RUNNING)
			thread->woken_early = record->time;
		break;
	default:
		break;
	}
}

void scheduler_split(struct model *model, struct thread *thread, uint64_t time)
{
	if (!model->has_states || thread->ended)
		return;
	assume_state(thread, SCHED_RUNNING);
	if (thread->state == SCHED_RUNNING)
		change_state(model, thread, time, SCHED_RUNNING, NULL);
}

void scheduler_end(struct model *model, struct thread *thread, uint64_t time)
{
	if (model->has_states)
		change_state(model, thread, time, SCHED_UNKNOWN, NULL);
}

void scheduler_add_up(const struct model *model, const struct thread *thread, uint64_t now,
		      uint64_t sum[SCHED_STATES])
{
	for (enum sched_state state = 0; state < SCHED_STATES; state++)
		sum[state] += thread->spent[state];
	if (!thread->ended)
		sum[scheduler_state(model, thread)] += now - thread->since;
}
