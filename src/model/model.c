#include "model/model.h"

#include <stdio.h>

#include "base/clock.h"
#include "model/live_heap.h"
#include "model/runs.h"
#include "model/scheduler.h"
#include "model/waits.h"
#include "trace/loss.h"

/* Samples and late events can follow an exit, and must not look like a new thread or process. */
#define KEPT_AFTER_EXIT (10 * SECOND)

void model_init(struct model *model, const struct model_listener *listener, bool keeps_history)
{
	*model = (struct model){ .keeps_history = keeps_history };
	if (listener)
		model->listener = *listener;
	TAILQ_INIT(&model->live_processes);
	TAILQ_INIT(&model->ended_processes);
	TAILQ_INIT(&model->ended_threads);
}

void model_begin(struct model *model, uint64_t start)
{
	model->start = start;
}

/* Ends the last slice before the waits, because the slice's reason depends on the open waits. */
static void end_thread(struct model *model, struct thread *thread, uint64_t time)
{
	scheduler_end(model, thread, time);
	waits_end(model, thread, time);
	runs_switch(model, thread, NULL, time);
	thread_mark_ended(model, thread, time);
}

static void end_threads(struct model *model, struct process *process, uint64_t time)
{
	while (!TAILQ_EMPTY(&process->live_threads))
		end_thread(model, TAILQ_FIRST(&process->live_threads), time);
}

/*
 * Ends a process and its threads. An open pause gets an unknown length: a runtime that is killed
 * never sends its last events, so the pause may have ended earlier.
 */
static void end_process(struct model *model, struct process *process, uint64_t time)
{
	gc_abandon(model, process, time);
	end_threads(model, process, time);
	requests_end(model, process, time);
	process_mark_ended(model, process, time);
}

static bool may_include_runtime_events(const char *source, const struct process *process)
{
	if (strcmp(source, LOST_PERF_EVENTS) == 0 || strcmp(source, LOST_PLAIN_PERF_EVENTS) == 0)
		return process->transport && strcmp(process->transport, "stream") != 0;
	return strcmp(source, LOST_RUNTIME_EVENTS) == 0 || strcmp(source, LOST_ANY_EVENTS) == 0;
}

/* Applies a Lost record to its process, or to all processes if its pid is 0. */
static void add_loss(struct model *model, const struct record *record)
{
	auto_free char *source = record_text(record, "Source");
	struct process *process;
	struct thread *thread;

	if (strcmp(source, LOST_SWITCHES) == 0)
		model->switches_lost_at = record->time;
	if (strcmp(source, LOST_WAKEUPS) == 0)
		model->wakeups_lost_at = record->time;
	TAILQ_FOREACH(process, &model->live_processes, link) {
		if ((record->pid && record->pid != process->pid) ||
		    !may_include_runtime_events(source, process))
			continue;
		gc_abandon(model, process, record->time);
		requests_note_loss(model, process, record->time);
		live_heap_discard(model, process, record->time);
		TAILQ_FOREACH(thread, &process->live_threads, link)
			waits_abandon(model, thread);
	}
}

static void name_thread(struct thread *thread, const struct record *record)
{
	auto_free char *name = record_text(record, "Name");

	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->has_name = true;
}

static void add_to_process(struct model *model, struct process *process,
			   const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;

	if (builtin == BUILTIN_PROCESS || builtin == BUILTIN_RUNTIME)
		process_describe(model, process, record);
	else if (builtin == BUILTIN_CGROUP || builtin == BUILTIN_THROTTLED)
		cgroups_add(model, process, record);
	else if (builtin == BUILTIN_REQUEST_COVERAGE && !process->ended)
		requests_set_coverage(model, process, record_number(record, "Coverage"),
				      record->time);
	else if (builtin == BUILTIN_OPEN_REQUEST && process->coverage && !process->ended &&
		 !record->tid)
		requests_add(model, process, NULL, record);
	else if (builtin == BUILTIN_LIVE_OBJECT)
		live_heap_add(model, process, record, &(struct clr_event){ 0 });
	else if (builtin == BUILTIN_LOCK_OWNER)
		waits_add_owner(model, process, record);
	else if (builtin == BUILTIN_PROCESS_EXIT && !process->ended)
		end_process(model, process, record->time);
}

static void add_to_thread(struct model *model, struct thread *thread, const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;

	if (builtin == BUILTIN_THREAD_START || builtin == BUILTIN_THREAD_NAME)
		name_thread(thread, record);
	if (builtin == BUILTIN_THREAD_EXIT) {
		end_thread(model, thread, record->time);
	} else if (record->schema->is_clr || builtin == BUILTIN_OPEN_WAIT ||
		   builtin == BUILTIN_OPEN_PAUSE) {
		struct clr_event event = clr_decode(record);
		waits_add(model, thread, record, &event);
		gc_add(model, thread->process, record, &event);
		live_heap_add(model, thread->process, record, &event);
	} else if (builtin == BUILTIN_LOCK_OWNER) {
		waits_add_owner(model, thread->process, record);
	} else if (builtin == BUILTIN_AWAIT) {
		if (!record->true_time)
			runs_add_await(model, thread, record);
	} else if (builtin && builtin != BUILTIN_OPEN_REQUEST) {
		scheduler_add(model, thread, record);
	} else if (thread->process->coverage && !thread->process->ended) {
		requests_add(model, thread->process, thread, record);
	}
}

const struct thread *model_add(struct model *model, const struct record *record)
{
	if (!model->keeps_history && record->time > KEPT_AFTER_EXIT)
		processes_free_ended(model, record->time - KEPT_AFTER_EXIT);
	if (record->schema->builtin == BUILTIN_LOST) {
		add_loss(model, record);
		return NULL;
	}
	struct process *process = process_of_record(model, record);
	struct thread *thread =
		process && record->tid ? thread_of_record(model, process, record) : NULL;

	if (!process || (record->tid && !thread)) {
		model->untracked++;
	} else if (thread && !thread->ended) {
		add_to_thread(model, thread, record);
	} else if (!record->schema->is_clr) {
		add_to_process(model, process, record);
	} else if (!process->ended) {
		/* A pause concerns the whole process, even if the event has no live thread. */
		struct clr_event event = clr_decode(record);
		gc_add(model, process, record, &event);
		live_heap_add(model, process, record, &event);
	}
	return thread;
}

void model_finish(struct model *model, uint64_t time)
{
	struct process *process;

	TAILQ_FOREACH(process, &model->live_processes, link) {
		gc_end(model, process, time);
		end_threads(model, process, time);
		requests_end(model, process, time);
	}
}

bool model_is_paused(const struct model *model)
{
	const struct process *process;

	TAILQ_FOREACH(process, &model->live_processes, link) {
		if (process->gc.pause.start)
			return true;
	}
	return false;
}

const struct process *model_next_described(const struct model *model, size_t index)
{
	while (index < model->processes.len && !model->processes.at[index]->name)
		index++;
	return index < model->processes.len ? model->processes.at[index] : NULL;
}

void model_deinit(struct model *model)
{
	model->listener = (struct model_listener){ 0 };
	while (!TAILQ_EMPTY(&model->live_processes))
		end_process(model, TAILQ_FIRST(&model->live_processes), UINT64_MAX);
	processes_free_ended(model, UINT64_MAX);
	map_clear(&model->by_pid);
	map_clear(&model->cgroups);
	requests_deinit(&model->requests);
	vec_free(&model->processes);
	vec_free(&model->threads);
}
