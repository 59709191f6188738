#include "model/gc.h"

#include "base/text.h"
#include "model/processes.h"
#include "model/scheduler.h"

bool thread_is_collector(const struct thread *thread)
{
	return text_starts(thread->name, ".NET ") && strstr(thread->name, "GC");
}

static void add_up_workers(const struct model *model, const struct process *process, uint64_t now,
			   uint64_t sum[SCHED_STATES])
{
	memset(sum, 0, SCHED_STATES * sizeof(*sum));
	vec_each(tid, &process->gc.worker_tids) {
		const struct thread *worker = process_find_thread(process, *tid);
		if (worker)
			scheduler_add_up(model, worker, now, sum);
	}
}

/*
 * Sets `worker_tids` to the threads that do the collection. That is the requesting thread, or, if
 * it is a GC thread (as with server GC), all threads of its name.
 */
static void list_workers(struct process *process, uint32_t requester_tid)
{
	const struct thread *requester = process_find_thread(process, requester_tid), *thread;

	process->gc.worker_tids.len = 0;
	if (!requester)
		return;
	if (!thread_is_collector(requester)) {
		vec_push(&process->gc.worker_tids, requester_tid);
		return;
	}
	TAILQ_FOREACH(thread, &process->live_threads, link) {
		if (strcmp(thread->name, requester->name) == 0)
			vec_push(&process->gc.worker_tids, thread->tid);
	}
}

static void begin_pause(struct model *model, struct process *process, uint32_t tid,
			const struct record *record)
{
	struct gc_state *gc = &process->gc;

	gc->pause = (struct gc_pause){ .process = process,
				       .tid = tid,
				       .start = record_true_time(record),
				       .reason = GC_REASON_UNKNOWN };
	gc->has_collection = false;
	gc->next_tid = 0;
	gc->suspended_since = gc->suspended_since ?: record->time;
	list_workers(process, tid);
	add_up_workers(model, process, record->time, gc->workers_before);
}

static void describe_pause(struct gc_state *gc, uint32_t number, uint32_t generation,
			   uint32_t reason, bool background)
{
	gc->has_collection = true;
	gc->pause.number = number;
	gc->pause.generation = MIN(generation, GENERATIONS - 1);
	gc->pause.reason = reason;
	gc->pause.background = background;
	if (background)
		gc->background = gc->pause;
}

static void report_pause(struct model *model, struct gc_pause *pause)
{
	if (model->listener.pause)
		model->listener.pause(model->listener.context, pause);
	pause->start = 0;
}

/*
 * Ends the open pause at `end`, and reports it. `now` is the stream's present time, which is later
 * than `end` for a late record.
 */
static void end_pause(struct model *model, struct process *process, uint64_t end, uint64_t now)
{
	struct gc_state *gc = &process->gc;
	struct gc_pause *pause = &gc->pause;

	pause->end = MAX(end, pause->start);
	if (model->has_states) {
		pause->gc_threads = gc->worker_tids.len;
		add_up_workers(model, process, now, pause->gc_thread_ns);
		for (enum sched_state state = 0; state < SCHED_STATES; state++)
			pause->gc_thread_ns[state] -=
				MIN(gc->workers_before[state], pause->gc_thread_ns[state]);
	}
	report_pause(model, pause);
}

void gc_end(struct model *model, struct process *process, uint64_t time)
{
	if (process->gc.pause.start)
		end_pause(model, process, time, time);
}

void gc_abandon(struct model *model, struct process *process, uint64_t time)
{
	struct gc_state *gc = &process->gc;

	/* Threads have noted the running total when they blocked, so it must never decrease. */
	gc->suspended_ns = gc_suspended_time(gc, time);
	gc->suspended_since = gc->restarter_tid = gc->next_tid = 0;
	if (!gc->pause.start)
		return;
	gc->pause.end = gc->pause.start;
	gc->pause.length_unknown = true;
	report_pause(model, &gc->pause);
}

/*
 * Handles a request to suspend for a GC. If another thread's pause is open, the request is queued,
 * because the runtime serves one after the other.
 */
static void request_pause(struct model *model, struct process *process, const struct record *record)
{
	struct gc_state *gc = &process->gc;

	if (gc->pause.start && gc->pause.tid != record->tid) {
		gc->next_tid = record->tid;
		return;
	}
	if (gc->pause.start) /* The end of this thread's last pause is missing. */
		gc_abandon(model, process, record->time);
	begin_pause(model, process, record->tid, record);
}

/* Handles the news that the threads have stopped for the queued request, not for the open pause. */
static void serve_queued_request(struct model *model, struct process *process,
				 const struct record *record)
{
	struct gc_state *gc = &process->gc;

	if (gc->has_collection || gc->pause.suspend_ns) {
		/* The open pause had its turn, so its end is missing. */
		gc_abandon(model, process, record->time);
		begin_pause(model, process, record->tid, record);
	} else {
		/* The runtime served the later request first, so the earlier one comes next. */
		gc->next_tid = gc->pause.tid;
		gc->pause.tid = record->tid;
	}
}

static void begin_restart(struct model *model, struct process *process, const struct record *record)
{
	struct gc_state *gc = &process->gc;
	uint32_t next_tid = gc->next_tid;

	/* A whole pause without a collection is the second one of a background collection. */
	if (!gc->has_collection)
		describe_pause(gc, gc->background.number, GENERATIONS - 1,
			       gc->background.background ? gc->background.reason :
							   GC_REASON_UNKNOWN,
			       true);
	end_pause(model, process, record_true_time(record), record->time);
	gc->restarter_tid = record->tid;
	if (next_tid)
		begin_pause(model, process, next_tid, record);
}

static void end_restart(struct gc_state *gc, uint64_t time)
{
	gc->suspended_ns = gc_suspended_time(gc, time);
	gc->suspended_since = gc->pause.start ? time : 0;
	gc->last_restart = time;
	gc->restarter_tid = 0;
}

/* Reopens a pause from the OpenPause record of a checkpoint. */
static void continue_pause(struct model *model, struct process *process,
			   const struct record *record)
{
	begin_pause(model, process, record->tid, record);
	if (record_number(record, "HasCollection"))
		describe_pause(&process->gc, record_number(record, "Number"),
			       record_number(record, "Generation"), record_number(record, "Reason"),
			       record_number(record, "IsBackground"));
	process->gc.pause.suspend_ns = record_number(record, "SuspendNs");
}

void gc_add(struct model *model, struct process *process, const struct record *record,
	    const struct clr_event *event)
{
	struct gc_state *gc = &process->gc;
	struct gc_pause *pause = &gc->pause;
	/* Until the threads have stopped, another thread's suspension may still come first. */
	bool belongs_to_pause =
		record->tid == pause->tid || gc->has_collection || pause->suspend_ns;

	if (event->id == CLR_GC_SUSPEND_BEGIN && event->suspends_for_gc)
		request_pause(model, process, record);
	else if (event->id == CLR_GC_RESTART_END && gc->restarter_tid)
		end_restart(gc, record->time);
	else if (record->schema->builtin == BUILTIN_OPEN_PAUSE)
		continue_pause(model, process, record);
	if (!pause->start)
		return;
	if (event->id == CLR_GC_SUSPEND_END && gc->next_tid && record->tid == gc->next_tid) {
		serve_queued_request(model, process, record);
		belongs_to_pause = true;
	}
	if (event->id == CLR_GC_SUSPEND_END && belongs_to_pause && !pause->suspend_ns) {
		pause->suspend_ns = MAX(record_true_time(record), pause->start + 1) - pause->start;
	} else if (event->id == CLR_GC_START) {
		describe_pause(gc, event->collection.number, event->collection.generation,
			       event->collection.reason, event->collection.background);
		pause->started[pause->generation]++;
	} else if (event->id == CLR_GC_GLOBAL_HISTORY) {
		pause->budget = event->gen0_budget;
	} else if (event->id == CLR_GC_RESTART_BEGIN && belongs_to_pause) {
		begin_restart(model, process, record);
	}
}
