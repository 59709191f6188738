#include "analysis/wait_reason.h"

#include "analysis/runtime_frames.h"
#include "analysis/runtime_support.h"
#include "base/clock.h"

/* After a collection, its waiters may take this long to wake one another. */
#define WAKING_AFTER_GC (100 * MILLISECOND)
/* A table that has grown to this many bytes starts again. */
#define TABLE_LIMIT (1 * MIB)
#define TABLE_ENTRY_SIZE 64

/* What the waits with one path through native code have shown. */
struct path_facts {
	uint8_t reason; /* why threads last waited there, or 0 */
	bool ended_by_gc;
};

/* The evidence about one blocked slice. */
struct evidence {
	const struct state_slice *slice;
	const struct thread *thread;
	const struct thread *waker; /* NULL unless it is a known thread of the same process */
	const struct stack_reason *from_stack;
	struct path_facts *path; /* NULL unless the thread waits in a futex, below native code */
	enum runtime_support support;
	bool in_collection; /* The GC had the process suspended for at least half of the slice. */
};

static void *intern_bounded(struct map *table, uint64_t key, size_t size)
{
	if (map_count(table) >= TABLE_LIMIT / TABLE_ENTRY_SIZE)
		map_clear(table);
	return map_intern_id(table, key, size);
}

/* Whether the trace would have the runtime's event if the slice were a wait for a lock. */
static bool has_runtime_events(const struct wait_reasons *reasons, const struct evidence *e)
{
	const uint64_t *attached = map_find_id(&reasons->attached_after, e->thread->pid);

	return e->support != RUNTIME_NOT_ATTACHED && e->slice->start != e->thread->process->start &&
	       (!attached || e->slice->start >= *attached);
}

/*
 * Returns the reason for a wait in the runtime's stripped code. `known` is the reason that other
 * evidence gives, or STATE_OTHER.
 *
 * The JIT may inline Thread.Sleep or Monitor.Wait, and then the stack shows only a call into the
 * runtime. But a sleep has a short path through the runtime, and a timer ends it. Each kind of wait
 * has its own path, so the reason that one slice shows is remembered for later ones.
 */
static enum state reason_from_path(const struct wait_reasons *reasons, const struct evidence *e,
				   enum state known)
{
	const struct state_slice *slice = e->slice;
	uint8_t *learnt = &e->path->reason;

	if (e->from_stack->primitive != STATE_OTHER)
		*learnt = e->from_stack->primitive;
	else if (e->thread->lock.since)
		*learnt = STATE_LOCK;
	else if (e->thread->handle.since && *learnt != STATE_LOCK)
		*learnt = STATE_WAIT;
	if (known != STATE_OTHER)
		return known;
	if (e->path->ended_by_gc || (e->thread->blocked_in_suspension && e->in_collection))
		return STATE_OTHER;
	/* One allocating thread may wake another, and that is no wait which the code asked for. */
	if (e->support != RUNTIME_KNOWN &&
	    runtime_work_of(slice->stack, e->thread->name) == WORK_ALLOCATION)
		return STATE_OTHER;
	if (e->support == RUNTIME_NOT_KNOWN || !slice->was_woken)
		return *learnt ?: STATE_OTHER;
	if (!slice->waker_tid && e->from_stack->path_depth <= DEEPEST_SLEEP)
		return *learnt = *learnt ?: STATE_SLEEP;
	/* Before .NET 8, the GC's spin locks sleep at the depth of a wait that times out. */
	if (!slice->waker_tid && e->support == RUNTIME_PARTLY_KNOWN)
		return *learnt ?: STATE_OTHER;
	/* Only its event tells a wait for a lock from a wait for a signal. */
	if (!e->in_collection && *learnt != STATE_LOCK && has_runtime_events(reasons, e))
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

/* Remembers where a thread waited until the GC woke it. */
static void note_gc_wait(struct wait_reasons *reasons, const struct evidence *e)
{
	const struct function *site = e->from_stack->site;
	struct process *process = e->thread->process;

	if (!e->path || e->from_stack->native_lock)
		return;
	if (e->support != RUNTIME_KNOWN) {
		e->path->ended_by_gc = true;
		return;
	}
	uint32_t count = ++*vec_slot(&reasons->gc_waits, site->index);
	if (!process->gc_wait_site || count > reasons->gc_waits.at[process->gc_wait_site->index])
		process->gc_wait_site = site;
}

/*
 * Returns whether the thread was waiting for the GC.
 *
 * Timing alone cannot tell: a thread that allocates starts to wait before a collection begins, and
 * another waiter may wake it after the end. But from .NET 8 the GC has one function for all its
 * waits, which nothing else uses. In a stripped library, we take that to be the function with the
 * most waits that the GC itself has ended, and keep it in `gc_wait_site`. In other versions every
 * wait may be in that function, so the whole path has to be one on which the GC has ended a wait.
 */
static bool waits_for_gc(struct wait_reasons *reasons, const struct evidence *e)
{
	const struct process *process = e->thread->process;

	if (!e->from_stack->in_futex)
		return false;
	if (is_ended_by_gc(e)) {
		note_gc_wait(reasons, e);
		return true;
	}
	if (!e->path || thread_is_collector(e->thread) ||
	    (!process->gc.suspended_since &&
	     e->slice->start >= process->gc.last_restart + WAKING_AFTER_GC))
		return false;
	if (e->support == RUNTIME_KNOWN)
		return e->from_stack->site == process->gc_wait_site;
	bool has_other_reason =
		e->from_stack->explicit || e->thread->lock.since || e->thread->handle.since;
	return e->path->ended_by_gc && (e->in_collection || !has_other_reason);
}

static enum state find_reason(struct wait_reasons *reasons, const struct evidence *e)
{
	const struct stack_reason *from_stack = e->from_stack;
	enum state reason = STATE_OTHER;

	/* On its way back from a wait, a thread stops for a GC with the same managed stack. */
	if (waits_for_gc(reasons, e))
		return STATE_GC;
	if (from_stack->runtime_sleeps && e->support == RUNTIME_NOT_KNOWN)
		return STATE_OTHER;
	if (e->thread->lock.since && from_stack->in_futex)
		reason = STATE_LOCK;
	else if (from_stack->explicit)
		reason = from_stack->reason;
	else if (e->thread->handle.since && from_stack->in_futex)
		reason = STATE_WAIT;
	if (from_stack->entry_is_stripped && e->path)
		reason = reason_from_path(reasons, e, reason);
	if (reason == STATE_LOCK && !e->thread->lock.since && e->waker &&
	    thread_serves_tracing(e->waker))
		return STATE_TRACING;
	if (reason != STATE_OTHER)
		return reason;
	/* A thread that waits outside managed code goes on doing so during a collection. */
	bool stops_for_gc =
		(from_stack->reason == STATE_OTHER && e->support != RUNTIME_NOT_KNOWN) ||
		thread_is_collector(e->thread);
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
	struct evidence e = {
		.slice = slice,
		.thread = thread,
		.waker = slice->waker_pid == thread->pid ?
				 process_find_thread(thread->process, slice->waker_tid) :
				 NULL,
		.from_stack = &result.from_stack,
		.support = runtime_support_of(thread->process),
		.in_collection = suspended && 2 * suspended >= slice->end - slice->start,
	};
	if (result.from_stack.path && result.from_stack.in_futex)
		e.path = intern_bounded(&reasons->paths, result.from_stack.path, sizeof(*e.path));
	if (e.support == RUNTIME_NOT_ATTACHED && result.from_stack.path) {
		uint64_t *after =
			intern_bounded(&reasons->attached_after, thread->pid, sizeof(*after));
		*after = slice->end;
	}
	result.state = find_reason(reasons, &e);
	result.is_unreported_lock_wait = result.state == STATE_LOCK && !thread->lock.since;
	return result;
}

void wait_reasons_deinit(struct wait_reasons *reasons)
{
	frame_roles_deinit(&reasons->roles);
	vec_free(&reasons->gc_waits);
	map_clear(&reasons->paths);
	map_clear(&reasons->attached_after);
}
