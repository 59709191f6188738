#include "analysis/threads.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "clr/schemas.h"

#define MAX_THREADS 1000000
#define EARLY_WAKEUP (MILLISECOND / 10)
/* After a collection, its waiters may take this long to wake one another. */
#define AFTERMATH (100 * MILLISECOND)

/* Times during which a runtime had its threads stopped for a collection. */
struct suspension {
	uint64_t since; /* 0 while they run */
	uint64_t total; /* of those that have ended */
	uint64_t last_end;
	uint32_t restarter;
	const struct function *gc_site; /* the function in which threads wait for the GC */
};

static uint64_t key_of(uint32_t pid, uint32_t tid)
{
	return (uint64_t)pid << 32 | tid;
}

const struct thread *threads_find(const struct threads *t, uint32_t pid, uint32_t tid)
{
	struct thread **slot = map_find_id(&t->live, key_of(pid, tid));
	return slot ? *slot : NULL;
}

static struct thread *thread_of(struct threads *t, const struct record *record)
{
	uint64_t key = key_of(record->pid, record->tid);
	struct thread **slot = map_find_id(&t->live, key);

	if (slot && !((*slot)->ended && record->schema->builtin == BUILTIN_THREAD_START))
		return *slot;
	if (t->all.len >= MAX_THREADS)
		return NULL;
	struct thread *thread = xcalloc(1, sizeof(*thread));
	*thread = (struct thread){ t->all.len, record->pid, record->tid, .since = t->start };
	vec_push(&t->all, thread);
	return *(struct thread **)map_intern_id(&t->live, key, sizeof(thread)) = thread;
}

static struct suspension *suspension_of(struct threads *t, uint32_t pid)
{
	return map_intern_id(&t->suspensions, pid, sizeof(struct suspension));
}

static uint64_t suspended_until(const struct suspension *s, uint64_t now)
{
	return s->total + (s->since ? now - s->since : 0);
}

/*
 * The JIT may inline Thread.Sleep or Monitor.Wait, and the runtime's library is stripped. Then the
 * stack shows only that the program called into the runtime. But a sleep is ended by a timer, and a
 * wait by another thread; and each has its own way in, so what one shows holds for the next.
 */
static enum state reason_below_entry(struct threads *t, const struct state_slice *slice,
				     enum state known, bool in_collection)
{
	uint8_t *learnt = vec_slot(&t->entry_reasons, slice->from_stack.entry->index);
	const struct thread *thread = slice->thread;

	if ((known == STATE_LOCK && (thread->lock.since || !slice->from_stack.native_lock)) ||
	    known == STATE_SLEEP || known == STATE_WAIT)
		*learnt = known;
	if (known != STATE_OTHER)
		return known;
	if (thread->blocked_in_suspension && in_collection)
		return STATE_OTHER;
	if (slice->was_woken && !slice->waker_tid)
		return *learnt = *learnt ?: STATE_SLEEP;
	/* A lock wait that began before the recording has no event to tell it apart. */
	if (slice->was_woken && !in_collection && slice->start != t->start && *learnt != STATE_LOCK)
		*learnt = STATE_WAIT;
	return *learnt ?: STATE_OTHER;
}

bool thread_is_collector(const struct thread *thread)
{
	return text_starts(thread->name, ".NET ") && strstr(thread->name, "GC");
}

static bool is_ended_by_gc(const struct threads *t, const struct state_slice *slice,
			   const struct suspension *suspension)
{
	if (slice->thread->blocked_in_suspension && suspension->restarter &&
	    slice->waker_tid == suspension->restarter)
		return true;
	const struct thread *waker = slice->from_stack.innermost_managed ?
					     threads_find(t, slice->waker_pid, slice->waker_tid) :
					     NULL;
	return waker && thread_is_collector(waker);
}

/*
 * A thread that allocates starts to wait before a collection begins, and may be woken after its
 * end, by another waiter. But the GC has one function for all its waits, which nothing else uses.
 * In a stripped library, that is the one where most of the waits were that the GC itself has ended.
 */
static bool waits_for_gc(struct threads *t, const struct state_slice *slice,
			 struct suspension *suspension)
{
	const struct stack_reason *r = &slice->from_stack;

	if (!r->in_futex)
		return false;
	if (!is_ended_by_gc(t, slice, suspension))
		return r->site && r->site == suspension->gc_site &&
		       !thread_is_collector(slice->thread) &&
		       (suspension->since || slice->start < suspension->last_end + AFTERMATH);
	if (!r->site || r->native_lock)
		return true;
	uint32_t count = ++*vec_slot(&t->gc_waits, r->site->index);
	if (!suspension->gc_site || count > t->gc_waits.at[suspension->gc_site->index])
		suspension->gc_site = r->site;
	return true;
}

static enum state find_reason(struct threads *t, struct state_slice *slice)
{
	const struct thread *thread = slice->thread;
	struct suspension *suspension = suspension_of(t, thread->pid);
	const struct announced_wait *announced = thread->lock.since ? &thread->lock : &thread->wait;
	uint64_t stopped = suspended_until(suspension, slice->end) - thread->suspended_before;

	/* Without the right to see switches' stacks, the runtime's events still have one. */
	if (!slice->stack.depth && announced->since)
		slice->stack = stack_of(&announced->stack);
	slice->from_stack = wait_reason_of(&t->roles, slice->stack, thread->name);
	slice->announced = thread->lock.since;
	const struct stack_reason *r = &slice->from_stack;

	/* On its way back from a wait, a thread stops for a GC with the same managed stack. */
	if (waits_for_gc(t, slice, suspension))
		return STATE_GC;
	enum state reason = STATE_OTHER;
	if (thread->lock.since && r->in_futex)
		reason = STATE_LOCK;
	else if (r->explicit)
		reason = r->reason;
	else if (thread->wait.since && r->in_futex)
		reason = STATE_WAIT;
	bool in_collection = stopped && 2 * stopped >= slice->end - slice->start;
	if (r->entry && r->in_futex)
		reason = reason_below_entry(t, slice, reason, in_collection);
	if (reason != STATE_OTHER)
		return reason;
	/* A thread that waits outside managed code goes on doing so during a collection. */
	bool is_concerned = r->reason == STATE_OTHER || thread_is_collector(thread);
	return in_collection && r->in_futex && is_concerned ? STATE_GC : r->reason;
}

/* Ends the present state and begins `next`. `wakeup` is the record that does so, if it is one. */
static void change_state(struct threads *t, struct thread *thread, uint64_t time, enum state next,
			 const struct record *wakeup)
{
	struct state_slice slice = { thread, thread->since, time, thread->state,
				     .was_woken = wakeup };

	if (wakeup) {
		slice.waker_pid = record_number(wakeup, "WakerPid");
		slice.waker_tid = record_number(wakeup, "WakerTid");
	}
	if (thread->state != STATE_RUNNING)
		slice.stack = stack_of(&thread->stack);
	if (thread->state == STATE_OTHER)
		slice.state = find_reason(t, &slice);
	if (slice.state == STATE_LOCK && slice.waker_pid == thread->pid)
		thread->lock_releaser = slice.waker_tid;
	if (time > thread->since)
		t->on_slice(t->context, &slice);
	thread->spent[MIN(thread->state, FIRST_BLOCKED_STATE)] += time - thread->since;
	thread->state = next;
	thread->since = time;
}

/* The first record about a thread also says what it had been doing since the start. */
static void assume(struct thread *thread, enum state state)
{
	if (!thread->state_known)
		thread->state = state;
	thread->state_known = true;
}

static void switch_out(struct threads *t, struct thread *thread, const struct record *record)
{
	const struct suspension *suspension = suspension_of(t, thread->pid);
	bool preempted = cursor_peek(record_payload(record), 0, 1);

	assume(thread, STATE_RUNNING);
	change_state(t, thread, record->time, preempted ? STATE_RUNNABLE : STATE_OTHER, NULL);
	location_list_set(&thread->stack, record->stack);
	thread->suspended_before = suspended_until(suspension, record->time);
	thread->blocked_in_suspension = suspension->since;
	if (record->time - thread->woken_early > EARLY_WAKEUP)
		thread->woken_early = 0;
}

static void switch_in(struct threads *t, struct thread *thread, uint64_t time)
{
	assume(thread, STATE_RUNNABLE);
	if (thread->state == STATE_OTHER && thread->woken_early)
		thread->state = STATE_RUNNABLE;
	thread->woken_early = 0;
	change_state(t, thread, time, STATE_RUNNING, NULL);
}

static void end_thread(struct threads *t, struct thread *thread, uint64_t time)
{
	if (t->has_states && !thread->ended)
		change_state(t, thread, time, STATE_OTHER, NULL);
	thread->ended = true;
	vec_free(&thread->stack);
	vec_free(&thread->wait.stack);
}

static void announce(struct announced_wait *wait, const struct record *record)
{
	wait->since = record_true_time(record);
	location_list_set(&wait->stack, record->stack);
}

static void add_builtin(struct threads *t, struct thread *thread, const struct record *record)
{
	switch (record->schema->builtin) {
	case BUILTIN_THREAD_START:
		if (!thread->state_known)
			thread->since = record->time;
		assume(thread, STATE_RUNNABLE);
		__attribute__((fallthrough));
	case BUILTIN_THREAD_NAME: {
		auto_free char *name = record_text(record, "Name");
		snprintf(thread->name, sizeof(thread->name), "%s", name);
		break;
	}
	case BUILTIN_THREAD_EXIT:
		end_thread(t, thread, record->time);
		break;
	case BUILTIN_ALREADY_WAITING:
		assume(thread, STATE_OTHER);
		location_list_set(&thread->stack, record->stack);
		break;
	case BUILTIN_OPEN_WAIT:
		announce(record_number(record, "IsLock") ? &thread->lock : &thread->wait, record);
		thread->lock_owner = record_number(record, "OwnerTid") ?: thread->lock_owner;
		break;
	case BUILTIN_SWITCH_OUT:
		switch_out(t, thread, record);
		break;
	case BUILTIN_SWITCH_IN:
		switch_in(t, thread, record->time);
		break;
	case BUILTIN_WAKEUP:
		assume(thread, STATE_OTHER);
		if (thread->state == STATE_OTHER)
			change_state(t, thread, record->time, STATE_RUNNABLE, record);
		else if (thread->state == STATE_RUNNING)
			thread->woken_early = record->time;
		break;
	default:
		break;
	}
}

static void add_runtime_event(struct threads *t, struct thread *thread, const struct record *record)
{
	struct suspension *suspension = suspension_of(t, record->pid);

	switch (clr_event_of(record->schema)) {
	case CLR_CONTENTION_START:
		announce(&thread->lock, record);
		thread->lock_owner = record_number(record, "LockOwnerThreadID");
		thread->lock_releaser = 0;
		break;
	case CLR_CONTENTION_STOP:
		thread->lock.since = 0;
		break;
	case CLR_WAIT_START:
		announce(&thread->wait, record);
		break;
	case CLR_WAIT_STOP:
		thread->wait.since = 0;
		break;
	case CLR_GC_SUSPEND_BEGIN:
		if (!suspension->since && clr_suspends_for_gc(record_number(record, "Reason")))
			suspension->since = record->time;
		break;
	case CLR_GC_RESTART_BEGIN:
		suspension->restarter = suspension->since ? record->tid : 0;
		break;
	case CLR_GC_RESTART_END:
		if (!suspension->restarter)
			break;
		suspension->total = suspended_until(suspension, record->time);
		suspension->last_end = record->time;
		suspension->since = suspension->restarter = 0;
		break;
	default:
		break;
	}
}

struct thread *threads_add(struct threads *t, const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;
	struct thread *thread = record->tid ? thread_of(t, record) : NULL;

	t->has_states |= builtin == BUILTIN_SWITCH_OUT || builtin == BUILTIN_SWITCH_IN ||
			 builtin == BUILTIN_ALREADY_WAITING;
	if (builtin == BUILTIN_PROCESS_EXIT) {
		vec_each(each, &t->all) {
			if ((*each)->pid == record->pid)
				end_thread(t, *each, record->time);
		}
	}
	if (thread && !thread->ended && builtin)
		add_builtin(t, thread, record);
	else if (thread && !thread->ended && record->schema->is_clr)
		add_runtime_event(t, thread, record);
	return thread;
}

void threads_finish(struct threads *t, uint64_t time)
{
	vec_each(thread, &t->all)
		end_thread(t, *thread, time);
}

void threads_deinit(struct threads *t)
{
	vec_each(thread, &t->all) {
		vec_free(&(*thread)->stack);
		vec_free(&(*thread)->lock.stack);
		vec_free(&(*thread)->wait.stack);
		map_clear(&(*thread)->wakers);
		free(*thread);
	}
	vec_free(&t->all);
	map_clear(&t->live);
	map_clear(&t->suspensions);
	frame_roles_deinit(&t->roles);
	vec_free(&t->gc_waits);
	vec_free(&t->entry_reasons);
}

void thread_time_so_far(const struct thread *thread, uint64_t now,
			uint64_t ret[FIRST_BLOCKED_STATE + 1])
{
	memcpy(ret, thread->spent, sizeof(thread->spent));
	if (!thread->ended)
		ret[MIN(thread->state, FIRST_BLOCKED_STATE)] += now - thread->since;
}
