#include "model/runs.h"

#include "base/text.h"
#include "clr/method_name.h"
#include "model/scheduler.h"

#define MAX_SITE_BYTES (16 * MIB)
#define TASK_BYTES (sizeof(struct suspended_task) + MAP_ENTRY_COST)

static bool keeps_steps(const struct model *model, const struct request *request)
{
	return request && model->requests.keeps_steps && !request->gap;
}

bool request_reserve(struct model *model, struct request *request, size_t bytes)
{
	if (request->bytes + bytes > MAX_REQUEST_BYTES ||
	    model->requests.bytes + bytes > MAX_OPEN_REQUEST_BYTES) {
		runs_discard(model, request, GAP_TOO_LARGE);
		return false;
	}
	request->bytes += bytes;
	model->requests.bytes += bytes;
	return true;
}

static void release(struct model *model, struct request *request, size_t bytes)
{
	request->bytes -= bytes;
	model->requests.bytes -= bytes;
}

/* An array that doubles takes up to twice what it holds. */
static size_t step_bytes(size_t runs, size_t steps, size_t frames)
{
	return 2 * (runs * (sizeof(struct run) + sizeof(uint32_t)) + steps * sizeof(struct step) +
		    frames * sizeof(struct location *));
}

static void forget_task(struct model *model, struct suspended_task *task)
{
	release(model, task->request, TASK_BYTES);
	LIST_REMOVE(task, link);
	map_remove(&model->requests.tasks, task);
}

void runs_discard(struct model *model, struct request *request, enum request_gap why)
{
	request->gap = request->gap ?: why;
	for (struct suspended_task *task = LIST_FIRST(&request->tasks), *next; task; task = next) {
		next = LIST_NEXT(task, link);
		forget_task(model, task);
	}
	release(model, request,
		step_bytes(request->runs.len, request->steps.len, request->frames.len));
	vec_free(&request->runs);
	vec_free(&request->ended_runs);
	vec_free(&request->steps);
	vec_free(&request->frames);
}

void runs_add_step(struct model *model, const struct thread *thread, struct step step,
		   struct stack stack)
{
	struct request *request = thread->work.request;

	if (!keeps_steps(model, request) ||
	    !request_reserve(model, request, step_bytes(0, 1, stack.depth)))
		return;
	struct run *run = &request->runs.at[step.run = thread->work.run];
	step.previous = run->last_step;
	run->last_step = request->steps.len;
	if (stack.depth) {
		step.other = request->frames.len;
		step.depth = stack.depth;
	}
	for (uint32_t i = 0; i < stack.depth; i++)
		vec_push(&request->frames, stack.frames[i]);
	vec_push(&request->steps, step);
}

static uint64_t task_key(const struct thread *thread, uint32_t task)
{
	return (uint64_t)thread->process->index << 32 | task;
}

static void resume(struct model *model, struct thread *thread, struct suspended_task *task,
		   uint64_t time)
{
	struct step step = { .kind = STEP_RESUME,
			     .time = time,
			     .since = task->since,
			     .created = task->created,
			     .site = task->site,
			     .location = task->location,
			     .suspensions = task->suspensions++,
			     .other = task->run };

	task->run = thread->work.run;
	task->since = UINT64_MAX;
	task->location = NULL;
	if (task->site->kind != SITE_METHOD)
		forget_task(model, task);
	runs_add_step(model, thread, step, (struct stack){ 0 });
}

static void leave(struct model *model, struct thread *thread, uint64_t time)
{
	struct thread_work *work = &thread->work;
	struct request *request = work->request;

	if (keeps_steps(model, request)) {
		request->runs.at[work->run].end = MAX(time, request->runs.at[work->run].start);
		vec_push(&request->ended_runs, work->run);
	}
	work->left_id = request->tag.id;
	work->left_run = work->run;
	work->request = NULL;
	LIST_REMOVE(thread, work.link);
}

static void enter(struct model *model, struct thread *thread, struct request *request,
		  uint64_t time)
{
	struct thread_work *work = &thread->work;

	work->request = request;
	request->thread = request->thread ?: thread;
	work->run = request->runs.len;
	work->call = NO_INDEX;
	LIST_INSERT_HEAD(&request->threads, thread, work.link);
	if (keeps_steps(model, request) && request_reserve(model, request, step_bytes(1, 0, 0)))
		vec_push(&request->runs, (struct run){ time, UINT64_MAX, thread->tid, NO_INDEX });
	for (uint8_t i = 0; i < work->pending_count; i++) {
		struct suspended_task *task =
			map_find_id(&model->requests.tasks, task_key(thread, work->pending[i]));
		if (task && task->request == request)
			resume(model, thread, task, time);
	}
}

void runs_switch(struct model *model, struct thread *thread, struct request *request, uint64_t time)
{
	if (request != thread->work.request) {
		/* Every slice then belongs to one request, or to none. */
		scheduler_split(model, thread, time);
		if (thread->work.request)
			leave(model, thread, time);
		if (request)
			enter(model, thread, request, time);
	}
	thread->work.pending_count = 0;
}

static void describe_site(struct await_site *site, struct cursor name, struct stack methods)
{
	bool is_method = wide_skip(&name, ASYNC_METHOD_PREFIX);
	auto_free char *text = clr_text(name);

	site->kind = is_method			     ? SITE_METHOD :
		     strcmp(text, "Task.Delay") == 0 ? SITE_DELAY :
		     text_starts(text, "Task: ")     ? SITE_QUEUED :
						       SITE_OTHER;
	site->name = is_method ? clr_type_name(text) : xstrdup(text);
	/* If the user has asked for this event with stacks, it has a real one, and no list. */
	for (uint32_t i = 0; i < methods.depth; i++) {
		site->methods[i] = stack_function(methods, i);
		if (!text_ends(site->methods[i]->name ?: "", ".MoveNext()"))
			return;
	}
	site->count = methods.depth;
}

/* Returns NULL if the table is full. */
static const struct await_site *intern_site(struct requests *requests, struct cursor name,
					    struct stack methods)
{
	struct buf *key = &requests->key;

	key->len = 0;
	buf_u32(key, methods.depth);
	buf_bytes(key, methods.frames, methods.depth * sizeof(*methods.frames));
	buf_bytes(key, name.data, name.len);
	struct await_site *site = map_find(&requests->sites, key->at, key->len);
	if (site || requests->site_bytes >= MAX_SITE_BYTES)
		return site;
	site = map_intern(&requests->sites, key->at, key->len,
			  sizeof(*site) + methods.depth * sizeof(*site->methods), NULL);
	requests->site_bytes += MAP_ENTRY_COST + 2 * key->len;
	describe_site(site, name, methods);
	return site;
}

static void set_await(struct suspended_task *task, const struct location *location)
{
	for (uint32_t i = 0; location && i < task->site->count; i++)
		task->location =
			task->site->methods[i] == location->function ? location : task->location;
}

void runs_add_await(struct model *model, struct thread *thread, const struct record *record)
{
	struct thread_work *work = &thread->work;

	work->awaiting_task = record_number(record, "Task");
	work->awaiting_at = record->stack.depth ? record->stack.frames[0] : NULL;
	struct suspended_task *task =
		map_find_id(&model->requests.tasks, task_key(thread, work->awaiting_task));
	if (task)
		set_await(task, work->awaiting_at);
}

static void suspend(struct model *model, struct thread *thread, const struct record *record,
		    const struct request_event *event)
{
	struct request *request = thread->work.request;
	const struct await_site *site =
		keeps_steps(model, request) ?
			intern_site(&model->requests, event->name, record->stack) :
			NULL;

	if (!site || !request_reserve(model, request, TASK_BYTES))
		return;
	struct suspended_task *task =
		map_intern_id(&model->requests.tasks, task_key(thread, event->task), sizeof(*task));
	*task = (struct suspended_task){ .request = request,
					 .site = site,
					 .run = thread->work.run,
					 .since = record->time,
					 .created = record->time };
	set_await(task,
		  thread->work.awaiting_task == event->task ? thread->work.awaiting_at : NULL);
	LIST_INSERT_HEAD(&request->tasks, task, link);
	runs_add_step(model, thread,
		      (struct step){ .kind = STEP_SUSPEND, .time = record->time, .site = site },
		      (struct stack){ 0 });
}

void runs_add_task_event(struct model *model, struct thread *thread, const struct record *record,
			 const struct request_event *event)
{
	struct thread_work *work = &thread->work;
	struct suspended_task *task =
		map_find_id(&model->requests.tasks, task_key(thread, event->task));

	/* The completion of a delay or a WhenAll is what ends the wait for it. */
	if (task && (event->kind == TASK_CREATED ||
		     (event->kind == TASK_COMPLETES && task->site->kind == SITE_METHOD))) {
		forget_task(model, task);
		task = NULL;
	}
	if (event->kind == TASK_CREATED)
		suspend(model, thread, record, event);
	else if (task && task->request == work->request)
		resume(model, thread, task, record->time);
	else if (task && work->pending_count < PENDING_TASKS)
		work->pending[work->pending_count++] = event->task;
}

void await_sites_free(struct requests *requests)
{
	map_each(struct await_site, site, &requests->sites)
		free(site->name);
	map_clear(&requests->sites);
}
