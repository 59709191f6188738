#include "model/checkpoint.h"

#include "model/scheduler.h"
#include "trace/builtin_events.h"

#define SETTINGS_LIMIT (4 * MIB)

struct checkpoint_writer {
	const struct model *model;
	struct buf *payload;
	uint64_t time;
	struct sink *sink;
	size_t *count;
};

void checkpoint_add(struct checkpoint *checkpoint, const struct model *model,
		    const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;
	bool describes_recording = builtin == BUILTIN_SETTING || builtin == BUILTIN_ENABLED ||
				   (builtin == BUILTIN_NOTICE && record->time == model->start);

	if (!describes_recording || checkpoint->bytes >= SETTINGS_LIMIT)
		return;
	size_t size = sizeof(*record) + record_extent(record);
	struct record *copy = xmalloc(size);
	*copy = *record;
	record_move(copy, copy + 1);
	vec_push(&checkpoint->settings, copy);
	checkpoint->bytes += size;
}

static struct error *put(const struct checkpoint_writer *w, struct record record)
{
	record.time = w->time;
	record.true_time = 0;
	++*w->count;
	return w->sink->record(w->sink, &record);
}

static struct error *put_for_process(const struct checkpoint_writer *w,
				     const struct process *process, enum builtin_event builtin,
				     const union field_value *values)
{
	return put(w, builtin_record(builtin, 0, process->pid, 0, w->payload, values));
}

static struct error *put_for_thread(const struct checkpoint_writer *w, const struct thread *thread,
				    enum builtin_event builtin, const location_list *stack,
				    const union field_value *values)
{
	struct record record =
		builtin_record(builtin, 0, thread->pid, thread->tid, w->payload, values);

	if (stack)
		record.stack = stack_of(stack);
	return put(w, record);
}

static struct error *put_wait(const struct checkpoint_writer *w, const struct thread *thread,
			      const struct open_wait *wait)
{
	if (!wait->since)
		return NULL;
	return put_for_thread(w, thread, BUILTIN_OPEN_WAIT, &wait->stack,
			      VALUES(NUMBER(wait == &thread->lock), NUMBER(wait->owner_tid),
				     NUMBER(w->time - wait->since)));
}

static struct error *put_thread(const struct checkpoint_writer *w, const struct thread *thread)
{
	if (thread->has_name)
		TRY(put_for_thread(w, thread, BUILTIN_THREAD_NAME, NULL,
				   VALUES(TEXT(thread->name))));
	if (scheduler_state(w->model, thread) == SCHED_BLOCKED)
		TRY(put_for_thread(w, thread, BUILTIN_ALREADY_WAITING, &thread->stack, NULL));
	TRY(put_wait(w, thread, &thread->lock));
	return put_wait(w, thread, &thread->handle);
}

static struct error *put_pause(const struct checkpoint_writer *w, const struct process *process)
{
	const struct gc_pause *pause = &process->gc.pause;

	if (!pause->start)
		return NULL;
	return put(w,
		   builtin_record(BUILTIN_OPEN_PAUSE, 0, process->pid, pause->tid, w->payload,
				  VALUES(NUMBER(w->time - pause->start), NUMBER(pause->suspend_ns),
					 NUMBER(process->gc.has_collection), NUMBER(pause->number),
					 NUMBER(pause->generation), NUMBER(pause->reason),
					 NUMBER(pause->background))));
}

static struct error *put_request(const struct checkpoint_writer *w, const struct request *request,
				 uint32_t tid)
{
	struct activity_path activity = request_activity(request);
	struct cursor bytes = cursor_over(activity.bytes, sizeof(activity.bytes));
	const struct route *route = request->tag.route;

	return put(w, builtin_record(
			      BUILTIN_OPEN_REQUEST, 0, request->process->pid, tid, w->payload,
			      VALUES(NUMBER(cursor_peek(bytes, 0, 8)),
				     NUMBER(cursor_peek(bytes, 8, 4)),
				     NUMBER(w->time - request->start), NUMBER(request->is_span),
				     TEXT(request->method), TEXT(request->path),
				     TEXT(route ? route->name : ""), TEXT(request->tag.trace_id))));
}

static struct error *put_requests(const struct checkpoint_writer *w, const struct process *process)
{
	const struct request *request;
	const struct thread *thread;

	if (process->coverage || process->uncovered_since)
		TRY(put_for_process(w, process, BUILTIN_REQUEST_COVERAGE,
				    VALUES(NUMBER(process->coverage))));
	TAILQ_FOREACH(request, &process->requests, link) {
		TRY(put_request(w, request, 0));
		LIST_FOREACH(thread, &request->threads, work.link)
			TRY(put_request(w, request, thread->tid));
	}
	return NULL;
}

static struct error *put_live_objects(const struct checkpoint_writer *w,
				      const struct process *process, const live_object_list *list)
{
	for (size_t i = 0; process->live_heap.is_followed && i < list->len; i++) {
		const struct live_object *object = list->at[i];
		struct record record =
			builtin_record(BUILTIN_LIVE_OBJECT, 0, process->pid, 0, w->payload,
				       VALUES(NUMBER(object->address), NUMBER(object->bytes),
					      NUMBER(object->has_survived), TEXT(object->type)));

		record.stack = (struct stack){ object->frames, object->depth };
		TRY(put(w, record));
	}
	return NULL;
}

static struct error *put_process(const struct checkpoint_writer *w, const struct process *process)
{
	const struct thread *thread;

	if (process->name)
		TRY(put_for_process(w, process, BUILTIN_PROCESS,
				    VALUES(TEXT(process->name), TEXT(process->command_line))));
	if (process->runtime_version)
		TRY(put_for_process(w, process, BUILTIN_RUNTIME,
				    VALUES(TEXT(process->runtime_version),
					   TEXT(process->entry_assembly), TEXT(process->transport),
					   TEXT(process->service), TEXT(process->container),
					   TEXT(process->container_name), TEXT(process->pod),
					   TEXT(process->namespace))));
	vec_each(cgroup, &process->cgroups)
		TRY(put_for_process(w, process, BUILTIN_CGROUP,
				    VALUES(TEXT((*cgroup)->path), NUMBER((*cgroup)->quota_ns),
					   NUMBER((*cgroup)->period_ns))));
	TAILQ_FOREACH(thread, &process->live_threads, link)
		TRY(put_thread(w, thread));
	TRY(put_requests(w, process));
	vec_each(lock, &process->owned_locks)
		TRY(put_for_thread(w, &(struct thread){ .pid = process->pid, .tid = lock->tid },
				   BUILTIN_LOCK_OWNER, &lock->stack,
				   VALUES(NUMBER(lock->address), NUMBER(lock->owner_tid),
					  NUMBER(lock->waited_ns))));
	TRY(put_live_objects(w, process, &process->live_heap.young));
	TRY(put_live_objects(w, process, &process->live_heap.old));
	return put_pause(w, process);
}

struct error *checkpoint_write(struct checkpoint *checkpoint, const struct model *model,
			       uint64_t time, struct sink *sink, size_t *count)
{
	const struct checkpoint_writer w = { .model = model,
					     .payload = &checkpoint->payload,
					     .time = time,
					     .sink = sink,
					     .count = count };
	const struct process *process;

	vec_each(setting, &checkpoint->settings)
		TRY(put(&w, **setting));
	TAILQ_FOREACH(process, &model->live_processes, link)
		TRY(put_process(&w, process));
	return NULL;
}

void checkpoint_deinit(struct checkpoint *checkpoint)
{
	vec_each(setting, &checkpoint->settings)
		free(*setting);
	vec_free(&checkpoint->settings);
	vec_free(&checkpoint->payload);
}
