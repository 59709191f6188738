#include "model/waits.h"

#include "model/processes.h"

#define UNKNOWN_END 0

static void end_lock_wait(struct model *model, struct thread *thread, uint64_t end)
{
	struct open_wait *open = &thread->lock;
	struct lock_wait wait = { .thread = thread,
				  .start = open->since,
				  .end = MAX(end, open->since),
				  .length_unknown = end == UNKNOWN_END,
				  .owner_tid = open->owner_tid,
				  .stack = stack_of(&open->stack) };

	if (open->since && (wait.length_unknown || wait.end > wait.start) &&
	    model->listener.lock_wait)
		model->listener.lock_wait(model->listener.context, &wait);
	open->since = 0;
}

static void end_handle_wait(struct model *model, struct thread *thread, uint64_t end)
{
	struct open_wait *open = &thread->handle;

	if (open->since && end > open->since && !thread->lock.since && model->listener.handle_wait)
		model->listener.handle_wait(
			model->listener.context,
			&(struct handle_wait){ thread, open->since, end, stack_of(&open->stack) });
	open->since = 0;
}

static void begin_wait(struct model *model, struct thread *thread, bool for_lock,
		       uint32_t owner_tid, const struct record *record)
{
	struct open_wait *open = for_lock ? &thread->lock : &thread->handle;

	/* A thread waits for one lock at a time, so if a wait is open, its stop event was lost. */
	if (for_lock)
		end_lock_wait(model, thread, UNKNOWN_END);
	open->since = record_true_time(record);
	open->owner_tid = owner_tid;
	thread_keep_stack(model, &open->stack, record->stack);
}

void waits_add(struct model *model, struct thread *thread, const struct record *record,
	       const struct clr_event *event)
{
	if (event->id == CLR_CONTENTION_START)
		begin_wait(model, thread, true, event->contention.owner_tid, record);
	else if (event->id == CLR_CONTENTION_STOP)
		end_lock_wait(model, thread, record_true_time(record));
	else if (event->id == CLR_WAIT_START)
		begin_wait(model, thread, false, 0, record);
	else if (event->id == CLR_WAIT_STOP)
		end_handle_wait(model, thread, record_true_time(record));
	else if (record->schema->builtin == BUILTIN_OPEN_WAIT)
		begin_wait(model, thread, record_number(record, "IsLock"),
			   record_number(record, "OwnerTid"), record);
}

void waits_end(struct model *model, struct thread *thread, uint64_t time)
{
	end_handle_wait(model, thread, time);
	end_lock_wait(model, thread, time);
}

void waits_abandon(struct model *model, struct thread *thread)
{
	waits_end(model, thread, UNKNOWN_END);
}

void waits_add_owner(struct model *model, struct process *process, const struct record *record)
{
	uint64_t scan = record_true_time(record);

	if (scan != process->locks_scanned_at) {
		vec_each(lock, &process->owned_locks)
			vec_free(&lock->stack);
		process->owned_locks.len = 0;
	}
	process->locks_scanned_at = scan;
	if (!record->tid || process->owned_locks.len >= process->thread_count)
		return;
	vec_push(&process->owned_locks,
		 (struct owned_lock){ record->tid, record_number(record, "OwnerTid"),
				      record_number(record, "Lock"),
				      .waited_ns = record_number(record, "WaitedNs") });
	location_list_set(&vec_last(&process->owned_locks)->stack, record->stack);
}
