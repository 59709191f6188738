#include "model/calls.h"

#include "base/text.h"
#include "model/runs.h"

/* A stop is paired with one of at most this many calls, so that pairing stays quick. */
#define MAX_OPEN_CALLS 2048

static void add_step(struct model *model, const struct thread *thread,
		     const struct request *request, enum step_kind kind, uint32_t call,
		     uint64_t time)
{
	if (thread->work.request == request)
		runs_add_step(model, thread,
			      (struct step){ .kind = kind, .time = time, .other = call },
			      (struct stack){ 0 });
}

static char *text_of(const struct request_event *event)
{
	struct cursor wide = event->text;

	wide.len = MIN(wide.len, MAX_CALL_TEXT * sizeof(uint16_t));
	/* A connect event has the bytes of an address, which say nothing to a reader. */
	char *text = event->call == CALL_CONNECT ? xstrdup("") : clr_text(wide);
	if (event->call != CALL_HTTP)
		return text;
	auto_free char *path = text;
	auto_free char *scheme = clr_text(event->name);
	auto_free char *host = clr_text(event->host);
	if (event->port == (strcmp(scheme, "https") == 0 ? 443 : 80))
		return xasprintf("%s://%s%s", scheme, host, path);
	return xasprintf("%s://%s:%u%s", scheme, host, event->port, path);
}

/* Returns NULL if there is no room. */
static struct call *add_call(struct model *model, struct request *request,
			     const struct request_event *event, uint64_t start, uint32_t run)
{
	char *text = text_of(event);

	if (!request_reserve(model, request, 2 * sizeof(struct call) + strlen(text))) {
		free(text);
		return NULL;
	}
	vec_push(&request->calls, (struct call){ .kind = event->call,
						 .text = text,
						 .start = start,
						 .run = run,
						 .activity = event->activity,
						 .operation = event->operation,
						 .active_at = start,
						 .returned_in = NO_INDEX });
	return vec_last(&request->calls);
}

/* Only Npgsql gives its queries activities. SqlClient gives them ids of operations. */
static bool is_npgsql(const struct call *call)
{
	return call->kind == CALL_SQL && !call->operation;
}

static void start(struct model *model, struct thread *thread, struct request *request,
		  const struct request_event *event, uint64_t time)
{
	uint32_t index = request->calls.len;

	if (request->open_calls.len >= MAX_OPEN_CALLS) {
		runs_discard(model, request, GAP_TOO_LARGE);
		return;
	}
	const struct call *call =
		add_call(model, request, event, time,
			 thread->work.request == request ? thread->work.run : NO_INDEX);
	if (!call)
		return;
	vec_push(&request->open_calls, index);
	if (is_npgsql(call) && thread->work.request == request)
		thread->work.call = index;
	add_step(model, thread, request, STEP_CALL, index, time);
}

/*
 * Returns the place in `open_calls` of the call that an event belongs to, or NULL.
 *
 * On .NET 10 and 11, a request's eleventh and later calls can share an id. Those pair by order.
 * After an await, Npgsql's stop has the id of the caller, and so it ends the query that ran last.
 */
static uint32_t *find_open(const struct request *request, const struct request_event *event)
{
	uint32_t *latest = NULL;

	vec_each(index, &request->open_calls) {
		const struct call *call = &request->calls.at[*index];
		if (call->kind != event->call || call->operation != event->operation)
			continue;
		if (call->operation || activity_path_equals(call->activity, event->activity))
			return index;
		if (is_npgsql(call) &&
		    (!latest || call->active_at > request->calls.at[*latest].active_at))
			latest = index;
	}
	return latest;
}

static void stop(struct model *model, struct thread *thread, struct request *request,
		 uint32_t *open, const struct request_event *event, uint64_t time)
{
	uint32_t index = *open;
	struct call *call = &request->calls.at[index];

	memmove(open, open + 1, (vec_last(&request->open_calls) - open) * sizeof(*open));
	request->open_calls.len--;
	call->end = MAX(time, call->start + 1);
	call->active_at = time;
	call->status = event->status;
	call->failed |= event->failed;
	if (thread->work.call == index)
		thread->work.call = NO_INDEX;
	if (call->kind != CALL_SQL && call->kind != CALL_HTTP)
		return;
	/* The activity ends just before the stop event, so that may already have been the return.
	 */
	add_step(model, thread, request,
		 call->returned_in == NO_INDEX ? STEP_RETURN : STEP_READ_ALL, index, time);
}

/* Returns the run that was going on at `time`, on the thread `tid` if there is one. */
static uint32_t run_at(const struct request *request, uint32_t tid, uint64_t time)
{
	size_t count = vec_count_at_most(&request->runs, time);

	for (size_t i = count; i-- && count - i <= PARALLEL_RUNS;) {
		if (request->runs.at[i].end >= time && request->runs.at[i].tid == tid)
			return i;
	}
	for (size_t i = count; i-- && count - i <= PARALLEL_RUNS;) {
		if (request->runs.at[i].end >= time)
			return i;
	}
	return count ? count - 1 : NO_INDEX;
}

/*
 * Returns the query that ran last among those that a driver has reported and EF Core has not. EF
 * Core's event comes some time after it has stopped its clock, so `began` may be too late.
 */
static struct call *find_reported(const struct request *request, uint64_t began)
{
	struct call *last = NULL;

	for (size_t i = request->calls.len; i-- && request->calls.len - i <= MAX_OPEN_CALLS;) {
		struct call *call = &request->calls.at[i];
		if (call->kind == CALL_SQL && !call->is_from_ef &&
		    (!last || call->active_at > last->active_at))
			last = call;
		if (last && call->end && call->end < began)
			break;
	}
	return last;
}

/* Adds a command of EF Core's, unless its driver has reported it. */
static void add_done(struct model *model, struct thread *thread, struct request *request,
		     const struct request_event *event, uint64_t time)
{
	uint64_t began = MAX(time - MIN(time, event->ns), request->start);
	struct call *reported = find_reported(request, began);

	if (reported) {
		reported->failed |= event->failed;
		reported->is_from_ef = true;
		return;
	}
	struct call *call = add_call(model, request, event, began, NO_INDEX);
	if (!call)
		return;
	call->run = run_at(request, thread->tid, began);
	call->end = MAX(time, began + 1);
	call->failed = event->failed;
	call->is_from_ef = true;
	add_step(model, thread, request, STEP_RETURN, request->calls.len - 1, time);
}

void calls_add(struct model *model, struct thread *thread, struct request *request,
	       const struct request_event *event, uint64_t time)
{
	if (event->kind == CALL_STARTS) {
		start(model, thread, request, event, time);
		return;
	}
	if (event->kind == CALL_DONE) {
		add_done(model, thread, request, event, time);
		return;
	}
	uint32_t *open = find_open(request, event);
	if (!open)
		return;
	if (event->kind == CALL_STOPS)
		stop(model, thread, request, open, event, time);
	else if (event->kind == CALL_QUEUED)
		request->calls.at[*open].queued_ns = event->ns;
	else
		request->calls.at[*open].failed = true;
}

void calls_switch(struct model *model, struct thread *thread, struct activity_path activity,
		  uint64_t time)
{
	struct thread_work *work = &thread->work;
	struct request *request = work->request;
	uint32_t left = work->call;

	work->call = NO_INDEX;
	vec_each(index, &request->open_calls) {
		struct call *call = &request->calls.at[*index];
		if (is_npgsql(call) && activity_path_equals(call->activity, activity)) {
			work->call = *index;
			break;
		}
	}
	if (left == NO_INDEX || left == work->call)
		return;
	/* Later in the run, the thread passes through the query's activity again as its stack
	 * unwinds. */
	struct call *call = &request->calls.at[left];
	if (call->returned_in == work->run || call->end)
		return;
	call->returned_in = work->run;
	call->active_at = time;
	add_step(model, thread, request, STEP_RETURN, left, time);
}

void calls_free(struct request *request)
{
	vec_each(call, &request->calls)
		free(call->text);
	vec_free(&request->calls);
	vec_free(&request->open_calls);
}
