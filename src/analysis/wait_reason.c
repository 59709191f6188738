#include "analysis/wait_reason.h"

#include "base/clock.h"

/* After a collection, its waiters may take this long to wake one another. */
#define WAKING_AFTER_GC (100 * MILLISECOND)

/* The evidence about one blocked slice. */
struct evidence {
	const struct state_slice *slice;
	const struct thread *thread;
	const struct thread *waker; /* NULL unless it is a known thread of the same process */
	const struct stack_reason *from_stack;
	bool in_collection; /* The GC had the process suspended for at least half of the slice. */
};

/*
 * Returns the reason for a wait below `entry`, the stripped runtime function that managed code
 * called. `known` is the reason that other evidence gives, or STATE_OTHER.
 *
 * The JIT may inline Thread.Sleep or Monitor.Wait, and then the stack shows only a call into the
 * runtime. But a timer ends a sleep, and another thread ends a wait. Each has its own entry
 * function, so the reason that one slice shows is remembered for later ones.
 */
static enum state reason_below_entry(struct wait_reasons *reasons, const struct evidence *e,
				     enum state known)
{
	uint8_t *learnt = vec_slot(&reasons->entry_reasons, e->from_stack->entry->index);
	const struct state_slice *slice = e->slice;

	if ((known == STATE_LOCK && (e->thread->lock.since || !e->from_stack->native_lock)) ||
	    known == STATE_SLEEP || known == STATE_WAIT)
		*learnt = known;
	if (known != STATE_OTHER)
		return known;
	if (e->thread->blocked_in_suspension && e->in_collection)
		return STATE_OTHER;
	if (slice->was_woken && !slice->waker_tid)
		return *learnt = *learnt ?: STATE_SLEEP;
	/* A lock wait that began before the recording has no event to tell it apart. */
	if (slice->was_woken && !e->in_collection && slice->start != e->thread->process->start &&
	    *learnt != STATE_LOCK)
		*learnt = STATE_WAIT;
	return *learnt ?: STATE_OTHER;
}

static bool is_ended_by_gc(const struct evidence *e)
{
	uint32_t restarter = e->thread->process->gc.restarter_tid;

	if (e->thread->blocked_in_suspension && restarter && e->slice->waker_tid == restarter)
		return true;
	return e->from_stack->innermost_managed && e->waker && thread_is_collector(e->waker);
}

/*
 * Returns whether the thread was waiting for the GC.
 *
 * Timing alone cannot tell: a thread that allocates starts to wait before a collection begins, and
 * another waiter may wake it after the end. But the GC has one function for all its waits, which
 * nothing else uses. In a stripped library, we take that to be the function with the most waits
 * that the GC itself has ended, and keep it in `gc_wait_site`.
 */
static bool waits_for_gc(struct wait_reasons *reasons, const struct evidence *e)
{
	const struct function *site = e->from_stack->site;
	struct process *process = e->thread->process;

	if (!e->from_stack->in_futex)
		return false;
	if (!is_ended_by_gc(e))
		return site && site == process->gc_wait_site && !thread_is_collector(e->thread) &&
		       (process->gc.suspended_since ||
			e->slice->start < process->gc.last_restart + WAKING_AFTER_GC);
	if (!site || e->from_stack->native_lock)
		return true;
	uint32_t count = ++*vec_slot(&reasons->gc_waits, site->index);
	if (!process->gc_wait_site || count > reasons->gc_waits.at[process->gc_wait_site->index])
		process->gc_wait_site = site;
	return true;
}

static enum state find_reason(struct wait_reasons *reasons, const struct evidence *e)
{
	const struct stack_reason *from_stack = e->from_stack;
	enum state reason = STATE_OTHER;

	/* On its way back from a wait, a thread stops for a GC with the same managed stack. */
	if (waits_for_gc(reasons, e))
		return STATE_GC;
	if (e->thread->lock.since && from_stack->in_futex)
		reason = STATE_LOCK;
	else if (from_stack->explicit)
		reason = from_stack->reason;
	else if (e->thread->handle.since && from_stack->in_futex)
		reason = STATE_WAIT;
	if (from_stack->entry && from_stack->in_futex)
		reason = reason_below_entry(reasons, e, reason);
	if (reason == STATE_LOCK && !e->thread->lock.since && e->waker &&
	    thread_serves_tracing(e->waker))
		return STATE_TRACING;
	if (reason != STATE_OTHER)
		return reason;
	/* A thread that waits outside managed code goes on doing so during a collection. */
	bool stops_for_gc = from_stack->reason == STATE_OTHER || thread_is_collector(e->thread);
	return e->in_collection && from_stack->in_futex && stops_for_gc ? STATE_GC :
									  from_stack->reason;
}

struct explained_slice wait_reasons_explain(struct wait_reasons *reasons,
					    const struct state_slice *slice)
{
	static const enum state states[SCHED_STATES] = { [SCHED_RUNNING] = STATE_RUNNING,
							 [SCHED_RUNNABLE] = STATE_RUNNABLE,
							 [SCHED_UNKNOWN] = STATE_UNKNOWN };
	const struct thread *thread = slice->thread;
	const struct open_wait *reported = thread->lock.since ? &thread->lock : &thread->handle;
	struct explained_slice result = { .state = states[slice->state], .stack = slice->stack };

	if (slice->state != SCHED_BLOCKED)
		return result;
	/* If we may not see the stacks of switches, use the stack of the runtime's event. */
	if (!result.stack.depth && reported->since)
		result.stack = stack_of(&reported->stack);
	result.from_stack = stack_reason_of(&reasons->roles, result.stack, thread->name);
	uint64_t suspended =
		gc_suspended_time(&thread->process->gc, slice->end) - thread->suspended_before;
	result.state = find_reason(
		reasons,
		&(struct evidence){
			.slice = slice,
			.thread = thread,
			.waker = slice->waker_pid == thread->pid ?
					 process_find_thread(thread->process, slice->waker_tid) :
					 NULL,
			.from_stack = &result.from_stack,
			.in_collection = suspended && 2 * suspended >= slice->end - slice->start });
	result.is_unreported_lock_wait = result.state == STATE_LOCK && !thread->lock.since;
	return result;
}

void wait_reasons_deinit(struct wait_reasons *reasons)
{
	frame_roles_deinit(&reasons->roles);
	vec_free(&reasons->gc_waits);
	vec_free(&reasons->entry_reasons);
}
