#include "pipeline/lock_scanner.h"

#include <fcntl.h>

#include "base/clock.h"
#include "kernel/proc_stack.h"
#include "pipeline/reorder.h"
#include "pipeline/thread_ids.h"
#include "symbols/lock_search.h"

#define STACK_COPY (32 * KIB)
#define SHORTEST_PAUSE SECOND
/* The pause after a scan is this many times the scan's CPU time. */
#define PAUSE_PER_CPU_TIME 2000
/* The last scan delays the end of the recording, so it gives up after this long. */
#define LONGEST_SCAN (300 * MILLISECOND)

struct scanned_thread {
	uint64_t progress, stuck_since, seen_at;
	bool is_elsewhere; /* It has been looked at since it last ran, and waits for no lock. */
};

struct waiter {
	pid_t tid;
	uint32_t owner;
	uint64_t lock;
	struct waiting_thread thread;
};

struct scan {
	struct pipeline_process *process;
	pid_t tid; /* the thread that is being looked at */
	VEC(struct waiter) waiters;
};

static bool is_other_thread(void *context, uint32_t id)
{
	const struct scan *scan = context;
	uint32_t tid = thread_ids_translate(scan->process, id);

	return tid != (uint32_t)scan->tid && map_find_id(&scan->process->scanned_threads, tid);
}

static void look_at(struct scan *scan, int memory, struct scanned_thread *known)
{
	struct waiter waiter = { .tid = scan->tid = (pid_t)map_key_id(known) };
	const struct raw_stack *stack = &waiter.thread.stack;
	struct awaited_lock lock = { 0 };

	if (waiting_thread_read(scan->process->pid, waiter.tid, STACK_COPY, &waiter.thread) &&
	    stack->has_registers && strstr(waiter.thread.channel ?: "futex", "futex"))
		lock = lock_search(memory, stack->copy, stack->sp, is_other_thread, scan);
	waiter.lock = lock.address;
	waiter.owner = thread_ids_translate(scan->process, lock.owner);
	known->is_elsewhere = !lock.address;
	if (lock.address)
		vec_push(&scan->waiters, waiter);
	else
		waiting_thread_deinit(&waiter.thread);
}

static void update_threads(struct pipeline_process *process, uint64_t time)
{
	auto_vec pid_list tids = { 0 };

	proc_threads(process->proc_pid, &tids);
	vec_each(tid, &tids) {
		struct scanned_thread *known =
			map_intern_id(&process->scanned_threads, *tid, sizeof(*known));
		uint64_t progress = waiting_thread_progress(process->pid, *tid);

		if (!known->seen_at || known->progress != progress)
			*known = (struct scanned_thread){ .progress = progress,
							  .stuck_since = time };
		known->seen_at = time;
	}
	map_each(struct scanned_thread, known, &process->scanned_threads) {
		if (known->seen_at != time)
			map_remove(&process->scanned_threads, known);
	}
}

/* A thread that has not run from before the first read until after the last has waited all along.
 * So the waits of such threads existed at one moment. */
static bool add_if_unchanged(struct pipeline_process *process, const struct waiter *waiter,
			     uint64_t time)
{
	struct pipeline *p = process->pipeline;
	const struct scanned_thread *known = map_find_id(&process->scanned_threads, waiter->tid);
	struct record record =
		builtin_record(BUILTIN_LOCK_OWNER, time, process->pid, waiter->tid, &p->payload,
			       VALUES(NUMBER(waiter->lock), NUMBER(waiter->owner),
				      NUMBER(time - MIN(time, known->stuck_since))));

	if (waiting_thread_progress(process->pid, waiter->tid) != known->progress)
		return false;

	struct pending_record *pending = reorder_add(p, process, &record);

	pending->deferred = reorder_defer_stack(p, process, &waiter->thread.stack, time);
	return true;
}

static void scan_process(struct pipeline_process *process, uint64_t time, bool is_last)
{
	auto_free char *path = xasprintf("/proc/%d/mem", process->proc_pid);
	auto_close int memory = open(path, O_RDONLY | O_CLOEXEC);
	struct scan scan = { .process = process };
	uint64_t deadline = clock_now() + LONGEST_SCAN;
	bool has_any = false;

	if (memory < 0 || proc_has_ended(process->proc_pid))
		return;
	update_threads(process, time);
	map_each(struct scanned_thread, known, &process->scanned_threads) {
		if (!known->is_elsewhere && (is_last || known->stuck_since < time) &&
		    clock_now() < deadline)
			look_at(&scan, memory, known);
	}
	vec_each(waiter, &scan.waiters) {
		has_any |= add_if_unchanged(process, waiter, time);
		waiting_thread_deinit(&waiter->thread);
	}
	if (process->has_lock_waiters && !has_any)
		reorder_add_builtin(process->pipeline, BUILTIN_LOCK_OWNER, time, process, 0,
				    VALUES(NUMBER(0), NUMBER(0), NUMBER(0)));
	process->has_lock_waiters = has_any;
	vec_free(&scan.waiters);
}

void lock_scanner_scan(struct pipeline *p, uint64_t time, bool is_last)
{
	uint64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);

	vec_each(runtime, &p->runtimes) {
		if (!(*runtime)->forgotten && (*runtime)->proc_pid)
			scan_process(*runtime, time, is_last);
	}

	/* Go by the cheaper of the last two scans: one may have looked at many threads for the
	 * first time. */
	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu;

	p->next_lock_scan =
		time + (p->runtimes.len ?
				MAX(MIN(cost, p->last_lock_scan_cost) * PAUSE_PER_CPU_TIME,
				    SHORTEST_PAUSE) :
				0);
	p->last_lock_scan_cost = cost;
}
