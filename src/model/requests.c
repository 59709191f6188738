#include "model/requests.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/calls.h"
#include "model/routes.h"
#include "model/runs.h"

#define MAX_PATH_TEXT 2000
/* Once the steps have taken all their memory, this much is left for requests without steps. */
#define ROOM_FOR_STARTS (32 * MIB)
/* After a loss, a request that stays open for this long is taken to have lost its stop. */
#define LOST_STOP_TIME (60 * SECOND)

struct key {
	uint32_t process, length;
	struct activity_path activity;
};

static struct key key_of(const struct process *process, struct activity_path activity,
			 unsigned length)
{
	return (struct key){ process->index, length, activity_path_prefix(activity, length) };
}

struct activity_path request_activity(const struct request *request)
{
	return ((const struct key *)map_key(request))->activity;
}

/* Returns the innermost open request that `activity` belongs to, or NULL. */
static struct request *find_request(const struct model *model, const struct process *process,
				    struct activity_path activity)
{
	uint32_t lengths = model->requests.lengths & ((2U << activity_path_length(activity)) - 1);

	while (lengths) {
		unsigned length = 31 - __builtin_clz(lengths);
		struct key key = key_of(process, activity, length);
		struct request *request = map_find(&model->requests.open, &key, sizeof(key));
		if (request)
			return request;
		lengths ^= 1U << length;
	}
	return NULL;
}

static char *short_text(struct cursor wide)
{
	wide.len = MIN(wide.len, MAX_PATH_TEXT * sizeof(uint16_t));
	return clr_text(wide);
}

static void set_route(struct model *model, struct request *request, const struct route *route)
{
	request->tag.route = route;
	if (model->listener.routed)
		model->listener.routed(model->listener.context, request);
}

void request_settle_route(struct model *model, struct request *request)
{
	struct routes *routes = &model->requests.routes;

	if (!request->tag.route)
		set_route(model, request,
			  request->route_values ? routes_from_values(routes, request) :
						  routes_guess(routes, request));
}

static void set_ids(struct request *request, const struct request_event *event)
{
	struct cursor wide = event->trace_id;
	auto_free char *span_id = event->span_id.len ? clr_text(event->span_id) : NULL;

	if (span_id && !text_to_u64(span_id, 16, &request->span_id))
		request->span_id = 0;
	if (*request->tag.trace_id || wide.len != TRACE_ID_LENGTH * sizeof(uint16_t))
		return;
	auto_free char *text = clr_text(wide);
	/* An Activity with the older, hierarchical kind of id has a trace id of zeros. */
	if (strspn(text, "0123456789abcdef") == TRACE_ID_LENGTH && text[strspn(text, "0")])
		memcpy(request->tag.trace_id, text, TRACE_ID_LENGTH);
}

static void end_request(struct model *model, struct request *request, uint64_t time)
{
	struct process *process = (struct process *)request->process;

	while (!LIST_EMPTY(&request->threads))
		runs_switch(model, LIST_FIRST(&request->threads), NULL, time);
	request->end = MAX(request->end ?: time, request->start);
	request->has_await_sites &= process->coverage == COVERAGE_AWAITS;
	request_settle_route(model, request);
	if (model->listener.request)
		model->listener.request(model->listener.context, request);
	runs_discard(model, request, GAP_NONE);
	calls_free(request);
	free(request->method);
	free(request->path);
	free(request->route_values);
	model->requests.bytes -= request->bytes;
	TAILQ_REMOVE(&process->requests, request, link);
	map_remove(&model->requests.open, request);
}

/* Takes over `method` and `path`. Returns NULL if there is no room. */
static struct request *begin_request(struct model *model, struct process *process,
				     struct activity_path activity, char *method, char *path,
				     uint64_t time)
{
	struct requests *requests = &model->requests;
	struct key key = key_of(process, activity, activity_path_length(activity));
	struct request *request = map_find(&requests->open, &key, sizeof(key));
	size_t bytes = sizeof(*request) + MAP_ENTRY_COST + strlen(method) + 2 * strlen(path);

	/* Its stop was lost, or the runtime has given two requests one id. */
	if (request)
		end_request(model, request, time);
	if (!key.length || requests->bytes + bytes > MAX_OPEN_REQUEST_BYTES + ROOM_FOR_STARTS) {
		requests->untracked++;
		free(method);
		free(path);
		return NULL;
	}
	request = map_intern(&requests->open, &key, sizeof(key), sizeof(*request), NULL);
	*request = (struct request){ .tag.id = ++requests->started,
				     .process = process,
				     .has_await_sites = process->coverage == COVERAGE_AWAITS,
				     .method = method,
				     .path = path,
				     .last_run = NO_INDEX,
				     .bytes = bytes };
	requests->bytes += bytes;
	requests->lengths |= 1U << key.length;
	TAILQ_INSERT_TAIL(&process->requests, request, link);
	return request;
}

static struct request *start(struct model *model, struct thread *thread,
			     const struct request_event *event, const struct record *record)
{
	struct request *request =
		begin_request(model, thread->process, event->activity, short_text(event->name),
			      short_text(event->text), record->time);

	if (!request)
		return NULL;
	request->start = record_true_time(record);
	request->gap = record->true_time ? GAP_LOSS : GAP_NONE;
	runs_switch(model, thread, request, record->time);
	return request;
}

static void start_span(struct model *model, struct thread *thread,
		       const struct request_event *event, const struct record *record)
{
	static const char *const libraries[] = { "Microsoft.AspNetCore", "System.", "Experimental.",
						 "Npgsql", "Grpc.Net." };
	struct cursor source = event->name;

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (wide_skip(&source, libraries[i]))
			return;
	}
	struct request *request = start(model, thread, event, record);
	if (!request)
		return;
	request->is_span = request->is_described = true;
	set_ids(request, event);
	auto_free char *name = xasprintf("%s %s", request->method, request->path);
	set_route(model, request, routes_named(&model->requests.routes, name));
}

/* The thread has just left the request, because the activity ends before its stop is written. */
static void stop(struct model *model, struct thread *thread, struct request *request,
		 const struct record *record)
{
	if (thread->work.request == request)
		runs_switch(model, thread, NULL, record->time);
	if (thread->work.left_id == request->tag.id)
		request->last_run = thread->work.left_run;
	request->finished = true;
	request->end = record_true_time(record);
	end_request(model, request, record->time);
}

/* A middleware can run the pipeline again for an error page, so only the first match counts. */
static void describe(struct model *model, struct request *request,
		     const struct request_event *event)
{
	request->is_described = true;
	request->failed |= event->failed;
	set_ids(request, event);
	if (event->kind == REQUEST_ANSWERED)
		request->status = event->status;
	if (request->tag.route)
		return;
	if (event->kind == REQUEST_ROUTED && !request->route_values) {
		request->route_values = short_text(event->text);
		if (route_values_have_action(request->route_values))
			return;
	}
	if (event->kind == REQUEST_ACTION && event->text.len) {
		auto_free char *template = short_text(event->text);
		set_route(model, request,
			  routes_from_template(&model->requests.routes, request, template));
	}
	request_settle_route(model, request);
}

static void add_to_request(struct model *model, struct thread *thread, struct request *request,
			   const struct request_event *event, const struct record *record)
{
	if (record->true_time)
		runs_discard(model, request, GAP_LOSS);
	switch (event->kind) {
	case ACTIVITY_SWITCH:
		calls_switch(model, thread, event->activity, record->time);
		break;
	case REQUEST_ROUTED:
	case REQUEST_ACTION:
	case REQUEST_ANSWERED:
		describe(model, request, event);
		break;
	case REQUEST_FAILS:
		request->failed = true;
		break;
	case REQUEST_STOPS:
	case SPAN_STOPS:
		if (request->is_span != (event->kind == SPAN_STOPS) ||
		    !activity_path_equals(request_activity(request), event->activity))
			break;
		request->failed |= event->failed;
		stop(model, thread, request, record);
		break;
	case CALL_STARTS:
	case CALL_FAILS:
	case CALL_QUEUED:
	case CALL_STOPS:
	case CALL_DONE:
		if (model->requests.keeps_steps)
			calls_add(model, thread, request, event, record_true_time(record));
		break;
	default:
		break;
	}
}

/* A checkpoint has one such record for the request, and one for each thread that works for it. */
static void reopen(struct model *model, struct process *process, struct thread *thread,
		   const struct record *record)
{
	struct cursor payload = record_payload(record);
	struct activity_path activity = activity_path_read(&payload);
	struct request *request = thread ? find_request(model, process, activity) : NULL;

	if (thread) {
		runs_switch(model, thread, request, record->time);
		return;
	}
	request = begin_request(model, process, activity, record_text(record, "Method"),
				record_text(record, "Path"), record->time);
	if (!request)
		return;
	auto_free char *route = record_text(record, "Route");
	auto_free char *trace_id = record_text(record, "TraceId");
	request->start = record->time - MIN(record->time, record_number(record, "ElapsedNs"));
	request->is_span = record_number(record, "IsSpan");
	request->gap = GAP_EARLIER_CHUNK;
	strncpy(request->tag.trace_id, trace_id, TRACE_ID_LENGTH);
	if (*route)
		set_route(model, request, routes_named(&model->requests.routes, route));
}

void requests_add(struct model *model, struct process *process, struct thread *thread,
		  const struct record *record)
{
	if (record->schema->builtin == BUILTIN_OPEN_REQUEST)
		reopen(model, process, thread, record);
	struct request_event event = request_decode(&model->requests.decoder, record);
	if (!event.kind || !thread)
		return;
	if (event.kind == TASK_CREATED || event.kind == TASK_RUNS || event.kind == TASK_COMPLETES) {
		if (!record->true_time)
			runs_add_task_event(model, thread, record, &event);
		return;
	}
	if (event.kind == REQUEST_STARTS) {
		start(model, thread, &event, record);
		return;
	}
	struct request *request = find_request(model, process, event.activity);
	if (event.kind == ACTIVITY_SWITCH)
		runs_switch(model, thread, request, record->time);
	if (request)
		add_to_request(model, thread, request, &event, record);
	else if (event.kind == SPAN_STARTS)
		start_span(model, thread, &event, record);
	else /* Hosting writes no stop for a request that began before the recording. */
		model->requests.without_start += event.kind == REQUEST_ANSWERED;
}

static void abandon_all(struct model *model, struct process *process, uint64_t time)
{
	for (struct request *request = TAILQ_FIRST(&process->requests), *next; request;
	     request = next) {
		next = TAILQ_NEXT(request, link);
		end_request(model, request, time);
	}
}

void requests_set_coverage(struct model *model, struct process *process,
			   enum request_coverage coverage, uint64_t time)
{
	struct requests *requests = &model->requests;
	bool was_covered = process->coverage;

	if (!coverage)
		abandon_all(model, process, time);
	requests->were_recorded = true;
	requests->had_await_sites |= coverage == COVERAGE_AWAITS;
	requests->lost_await_sites |=
		process->coverage == COVERAGE_AWAITS && coverage < COVERAGE_AWAITS;
	if (!was_covered && process->uncovered_since)
		requests->paused_ns += time - process->uncovered_since;
	process->coverage = MIN(coverage, COVERAGE_AWAITS);
	process->uncovered_since = coverage ? 0 : time;
}

void requests_note_loss(struct model *model, struct process *process, uint64_t time)
{
	for (struct request *request = TAILQ_FIRST(&process->requests), *next; request;
	     request = next) {
		next = TAILQ_NEXT(request, link);
		/* A thread may have left the request unseen. */
		while (!LIST_EMPTY(&request->threads))
			runs_switch(model, LIST_FIRST(&request->threads), NULL, time);
		if (request->gap == GAP_LOSS && time - request->start > LOST_STOP_TIME)
			end_request(model, request, time);
		else
			runs_discard(model, request, GAP_LOSS);
	}
}

void requests_end(struct model *model, struct process *process, uint64_t time)
{
	abandon_all(model, process, time);
	if (process->uncovered_since)
		model->requests.paused_ns += time - process->uncovered_since;
	process->uncovered_since = 0;
}

void requests_deinit(struct requests *requests)
{
	routes_deinit(&requests->routes);
	await_sites_free(requests);
	request_decoder_deinit(&requests->decoder);
	map_clear(&requests->open);
	map_clear(&requests->tasks);
	vec_free(&requests->key);
}
