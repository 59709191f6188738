#include "analysis/analysis.h"

#include "analysis/async_stack.h"
#include "analysis/attribution.h"
#include "analysis/emit.h"
#include "analysis/heap_tree.h"
#include "base/clock.h"
#include "base/text.h"
#include "clr/method_name.h"
#include "model/runs.h"

#define MAX_WAKERS 64

bool analysis_selects(const struct analysis *a, const struct thread *thread)
{
	const struct filter *filter = &a->config.filter;

	if (!thread)
		return !filter->thread;
	if (filter->pid && filter->pid != thread->pid)
		return false;
	/* The kernel keeps 15 bytes of a name. */
	return !filter->thread || a->filter_tid == thread->tid ||
	       (*thread->name && strncmp(filter->thread, thread->name, 15) == 0);
}

/* Clips an interval to the filter's range. Returns false if nothing is left. */
static bool clip(const struct analysis *a, uint64_t *start, uint64_t *end)
{
	*start = MAX(*start, a->from);
	*end = MIN(*end, a->to);
	return *start < *end;
}

static struct stack shown_stack(struct analysis *a, const struct thread *thread, struct stack stack,
				uint32_t *self)
{
	return a->config.raw_frames ? stack :
				      runtime_frames_fold(&a->runtime_frames, stack,
							  thread ? thread->name : "", self);
}

static struct error *pass_record(struct analysis *a, const struct thread *thread,
				 const struct record *record, const struct request_tag *request)
{
	struct record shown = *record;

	shown.stack = shown_stack(a, thread, record->stack, &(uint32_t){ 0 });
	return a->config.record(a->config.context, thread, &shown, request);
}

static void deliver_sample(void *context, const struct sample *sample)
{
	struct analysis *a = context;

	struct sample shown = *sample;

	endpoint_names_learn(&a->endpoint_names, sample);
	if (!filter_selects_request(&a->config.filter, sample->request))
		return;
	shown.stack = shown_stack(a, sample->thread, sample->stack, &shown.self);
	a->config.on_sample(a->config.context, &shown);
}

static void deliver_record(void *context, const struct thread *thread, const struct record *record,
			   const struct request_tag *request)
{
	struct analysis *a = context;

	if (!a->failure && (!schema_is_event(record->schema) ||
			    filter_selects_request(&a->config.filter, request)))
		a->failure = pass_record(a, thread, record, request);
}

static void count_waker(struct analysis *a, const struct state_slice *slice)
{
	struct map *wakers = &analysis_thread(a, slice->thread)->wakers;
	uint64_t key = (uint64_t)slice->waker_pid << 32 | slice->waker_tid;
	struct waker *waker = map_count(wakers) < MAX_WAKERS ?
				      map_intern_id(wakers, key, sizeof(*waker)) :
				      map_find_id(wakers, key);

	if (!waker)
		return;
	waker->pid = slice->waker_pid;
	waker->tid = slice->waker_tid;
	waker->count++;
	if (!waker->thread)
		waker->thread =
			process_find_thread(model_find_process(&a->model, waker->pid), waker->tid);
}

static void on_slice(void *context, const struct state_slice *slice)
{
	struct analysis *a = context;
	const struct thread *thread = slice->thread;
	struct explained_slice explained = wait_reasons_explain(&a->reasons, slice);
	enum state state = explained.state;
	struct sample sample = {
		.thread = thread, .start = slice->start, .end = slice->end, .state = state
	};
	uint32_t own_waker = slice->waker_pid == thread->pid ? slice->waker_tid : 0;

	if (state == STATE_LOCK && thread->lock.since && own_waker)
		analysis_thread(a, thread)->lock_releaser = own_waker;
	if (state >= FIRST_BLOCKED_STATE && !explained.stack.depth &&
	    sample.end - sample.start < MILLISECOND)
		a->short_waits_ns += sample.end - sample.start;
	if (state >= FIRST_BLOCKED_STATE)
		sample_set_wait_stack(&sample, explained.stack, &explained.from_stack);
	analysis_add_step(a, STEP_SLICE, &sample);
	if (!analysis_selects(a, thread) || !clip(a, &sample.start, &sample.end))
		return;
	sample.weight = sample.end - sample.start;
	analysis_thread(a, thread)->ns[state] += sample.weight;
	if (slice->was_woken && state != STATE_IDLE)
		count_waker(a, slice);
	analysis_emit_sample(a, VIEW_STATES, sample, NULL);
	/* CPU samples stand for running time, and for whatever ran in time of an unknown state. */
	if (state == STATE_RUNNING || state == STATE_UNKNOWN ||
	    !(a->config.views & ~(1U << VIEW_CPU | 1U << VIEW_STATES)))
		return;
	if (state == STATE_RUNNABLE) {
		struct stack_reason from_stack =
			stack_reason_of(&a->reasons.roles, explained.stack, "");
		sample_set_wait_stack(&sample, explained.stack, &from_stack);
	}
	analysis_emit_wait(a, sample);
	if (explained.is_unreported_lock_wait) {
		sample.other_tid = own_waker;
		analysis_emit_sample(a, VIEW_LOCKS, sample, NULL);
	}
}

static bool is_in_range(const struct analysis *a, uint64_t time)
{
	return time >= a->from && time < a->to;
}

static void on_lock_wait(void *context, const struct lock_wait *wait)
{
	struct analysis *a = context;
	struct thread_totals *totals = analysis_thread(a, wait->thread);
	struct sample sample = { .thread = wait->thread,
				 .start = wait->start,
				 .end = wait->end,
				 .length_unknown = wait->length_unknown,
				 .state = STATE_LOCK,
				 .other_tid = totals->lock_releaser ?: wait->owner_tid };

	totals->lock_releaser = 0;
	if (!analysis_selects(a, wait->thread) ||
	    !(wait->length_unknown ? is_in_range(a, wait->start) :
				     clip(a, &sample.start, &sample.end)))
		return;
	struct stack_reason from_stack = stack_reason_of(&a->reasons.roles, wait->stack, "");
	sample.weight = sample.end - sample.start;
	sample_set_wait_stack(&sample, wait->stack, &from_stack);
	if (!a->model.has_states)
		analysis_add_step(a, STEP_SLICE, &sample);
	analysis_emit_sample(a, VIEW_LOCKS, sample, NULL);
}

/* A trace with no other account of waits has its blocked time from the runtime's wait events. */
static void on_handle_wait(void *context, const struct handle_wait *wait)
{
	struct analysis *a = context;
	struct sample sample = { .thread = wait->thread, .start = wait->start, .end = wait->end };

	if (a->model.has_states || a->has_runtime_samples || a->has_wait_samples ||
	    !analysis_selects(a, wait->thread) || !clip(a, &sample.start, &sample.end))
		return;
	struct stack_reason from_stack = stack_reason_of(&a->reasons.roles, wait->stack, "");
	a->has_only_reported_waits = true;
	sample.weight = sample.end - sample.start;
	sample.state = from_stack.explicit ? from_stack.reason : STATE_WAIT;
	sample_set_wait_stack(&sample, wait->stack, &from_stack);
	analysis_add_step(a, STEP_SLICE, &sample);
	if (sample.state != STATE_IDLE)
		analysis_emit_sample(a, VIEW_BLOCKED, sample, a->state_labels[sample.state]);
}

/* Adds a pause to the totals. A pause stops every thread, so the thread filter does not apply. */
static void on_pause(void *context, const struct gc_pause *pause)
{
	struct analysis *a = context;
	uint32_t pid = a->config.filter.pid;
	uint64_t length = pause->end - pause->start;

	if ((pid && pid != pause->process->pid) || !is_in_range(a, pause->start))
		return;
	interval_totals_add(&a->pause_totals, length, pause->length_unknown);
	interval_totals_add(vec_slot(&a->pause_totals_by_process, pause->process->index), length,
			    pause->length_unknown);
	for (int generation = 0; generation < GENERATIONS; generation++)
		a->collections[generation] += pause->started[generation];
	if (!pause->length_unknown && a->pauses.len < MAX_LISTED)
		vec_push(&a->pauses, *pause);
}

static void on_throttled(void *context, const struct throttling_report *report)
{
	struct analysis *a = context;
	uint32_t pid = a->config.filter.pid;
	const struct process *chosen = pid ? model_find_process(&a->model, pid) : NULL;

	if (!is_in_range(a, report->time) ||
	    (pid && !(chosen && process_is_in_cgroup(chosen, report->cgroup))))
		return;
	struct throttling_report *total = vec_slot(&a->throttling_totals, report->cgroup->index);
	total->cgroup = report->cgroup;
	total->periods += report->periods;
	total->ns += report->ns;
	if (a->throttling.len < MAX_LISTED)
		vec_push(&a->throttling, *report);
}

static void on_routed(void *context, const struct request *request)
{
	route_queue_release(&((struct analysis *)context)->route_queue, request);
}

static void emit_path(struct analysis *a, const struct request *request)
{
	vec_each(piece, &a->path.pieces) {
		const struct call_use *use =
			piece->call != NO_INDEX ? a->requests.call_uses.at[piece->call] : NULL;
		struct sample sample = { .view = VIEW_ASYNC,
					 .thread = request->thread,
					 .request = &request->tag,
					 .start = MAX(piece->start, a->from),
					 .end = MAX(piece->end, a->from),
					 .weight = piece->end - piece->start };
		sample.self = async_stack_of(&a->config.tables->frames, request, &a->path, piece,
					     use ? use->call->text : NULL, &a->stack);
		sample.stack = stack_of(&a->stack);
		a->config.on_sample(a->config.context, &sample);
	}
}

/* A request is selected whole, by its start. */
static void on_request(void *context, const struct request *request)
{
	struct analysis *a = context;
	const struct filter *filter = &a->config.filter;

	if ((filter->pid && filter->pid != request->process->pid) ||
	    !is_in_range(a, MAX(request->start, a->info.start)) ||
	    !filter_selects_request(filter, &request->tag))
		return;
	a->selected_requests++;
	if (!a->model.requests.keeps_steps)
		return;
	critical_path_find(&a->path, &a->await_names, request, a->model.has_states, a->pauses.at,
			   a->pauses.len);
	await_lines_complete(&a->await_lines, request->tag.route, &a->path);
	request_totals_add(&a->requests, request, &a->path);
	if (analysis_wants(a, VIEW_ASYNC) && !filter->thread &&
	    (request->finished || filter_has_request(filter)))
		emit_path(a, request);
	if (a->config.on_request)
		a->config.on_request(a->config.context, request, &a->path);
}

/* A record waits for its route only if the filter needs that. */
static void add_for_consumer(struct analysis *a, const struct thread *thread,
			     const struct record *record)
{
	struct request *request = request_of_thread(thread);

	if (filter_needs_request(&a->config.filter))
		route_queue_add_record(&a->route_queue, thread, record, request);
	else
		a->failure = pass_record(a, thread, record, request ? &request->tag : NULL);
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct analysis *a = container_of(sink, struct analysis, sink);
	uint32_t pid = a->config.filter.pid;
	const struct thread *thread = model_add(&a->model, record);
	bool selected = is_in_range(a, record->time) && (!pid || pid == record->pid) &&
			analysis_selects(a, thread);
	uint64_t sampled_ns = 0;

	/* The sampler's rounds are followed through the records that are not selected too. */
	if (is_runtime_sample(record->schema))
		sampled_ns = runtime_sampler_weigh(&a->sampler, thread, record->time,
						   a->info.sampler_interval ?: MILLISECOND);
	else if (record->schema->builtin == BUILTIN_LOST)
		runtime_sampler_note_loss(&a->sampler);
	a->last_time = record->time;
	if (selected || !schema_is_event(record->schema))
		trace_stats_add(&a->stats, record);
	if (selected)
		event_samples_add(a, thread, record, sampled_ns);
	if (a->config.record && (selected || !schema_is_event(record->schema)))
		add_for_consumer(a, thread, record);
	for (struct request *overdue; (overdue = route_queue_overdue(&a->route_queue));)
		request_settle_route(&a->model, overdue);
	struct error *failure = a->failure;
	a->failure = NULL;
	return failure;
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct analysis *a = container_of(sink, struct analysis, sink);
	const struct filter *filter = &a->config.filter;

	a->info = *info;
	a->last_time = info->start;
	model_begin(&a->model, info->start);
	a->from = info->start + filter->from;
	a->to = filter->to ? info->start + filter->to : UINT64_MAX;
	return NULL;
}

static void emit_heap_stack(void *context, struct stack stack, uint64_t bytes, uint64_t objects)
{
	struct analysis *a = context;

	analysis_emit_sample(a, VIEW_HEAP,
			     (struct sample){ .start = a->last_time,
					      .end = a->last_time,
					      .weight = bytes,
					      .objects = objects,
					      .stack = stack },
			     NULL);
}

/* The filter's range selects by the time of the allocation. What no collection has looked at is
 * left out. */
static void emit_live_objects(struct analysis *a, const struct process *process,
			      const live_object_list *list)
{
	vec_each(entry, list) {
		const struct live_object *object = *entry;
		struct sample sample = { .thread =
						 process_find_thread(process, object->tid) ?:
							 process_find_thread(process, process->pid),
					 .start = object->time,
					 .end = object->time,
					 .weight = object->bytes,
					 .stack = { object->frames, object->depth } };

		if (!object->has_survived || !is_in_range(a, object->time) ||
		    !analysis_selects(a, sample.thread))
			continue;

		auto_free char *type = clr_type_name(object->type);

		sample.self = attribution_user_frame(sample.stack);
		analysis_emit_sample(a, VIEW_LIVE_HEAP, sample,
				     frames_marker(&a->config.tables->frames, type));
	}
}

static void finish_heaps(struct analysis *a)
{
	heap_graph_finish(&a->heap);
	if (a->heap.objects && (a->stats.lost_total || !a->stats.end_reason))
		a->heap.problem = a->heap.problem ?: "some of its events were lost";
	if (a->heap.objects && analysis_wants(a, VIEW_HEAP))
		heap_tree_visit(&a->heap, &a->config.tables->frames, emit_heap_stack, a);
	for (size_t i = 0; analysis_wants(a, VIEW_LIVE_HEAP) && i < a->model.processes.len; i++) {
		const struct process *process = a->model.processes.at[i];

		emit_live_objects(a, process, &process->live_heap.young);
		emit_live_objects(a, process, &process->live_heap.old);
	}
}

void analysis_finish(struct analysis *a)
{
	wait_graph_build(&a->waits, &a->model, &a->reasons.roles, a->last_time);
	model_finish(&a->model, a->last_time);
	finish_heaps(a);
	request_totals_finish(&a->requests);
	endpoint_names_finish(&a->endpoint_names);
	a->stats.untracked = a->model.untracked;
	a->to = MAX(MIN(a->to, a->last_time), a->from);
}

void analysis_init(struct analysis *a, const struct analysis_config *config)
{
	*a = (struct analysis){ .sink = { .begin = on_begin, .record = on_record },
				.config = *config,
				.heap.keeps_addresses = config->wants_heap_graph,
				.requests.slowest_limit =
					config->slowest_requests ?: DEFAULT_SLOWEST,
				.runtime_frames.frames = &config->tables->frames,
				.endpoint_names.frames = &config->tables->frames,
				.await_names.frames = &config->tables->frames,
				.route_queue = { .on_sample = deliver_sample,
						 .on_record = deliver_record,
						 .context = a } };
	model_init(&a->model,
		   &(struct model_listener){ .slice = on_slice,
					     .lock_wait = on_lock_wait,
					     .handle_wait = on_handle_wait,
					     .pause = on_pause,
					     .throttled = on_throttled,
					     .routed = on_routed,
					     .request = on_request,
					     .context = a },
		   true);
	a->model.requests.keeps_steps = config->wants_paths || analysis_wants(a, VIEW_ASYNC);
	if (config->filter.thread && !text_to_u64(config->filter.thread, 10, &a->filter_tid))
		a->filter_tid = 0;
	for (enum state state = 0; state < STATES; state++) {
		auto_free char *label = xasprintf(
			state < FIRST_BLOCKED_STATE ? "[%s]" : "[blocked: %s]", state_name(state));
		a->state_labels[state] = frames_marker(&config->tables->frames, label);
	}
}

void analysis_deinit(struct analysis *a)
{
	vec_each(compilation, &a->compilations)
		free(compilation->name);
	trace_stats_deinit(&a->stats);
	cpu_ledger_deinit(&a->cpu);
	model_deinit(&a->model);
	request_totals_deinit(&a->requests);
	heap_graph_deinit(&a->heap);
	heap_sizes_deinit(&a->heap_sizes);
	map_clear(&a->waits.edges);
	await_names_deinit(&a->await_names);
	await_lines_deinit(&a->await_lines);
	endpoint_names_deinit(&a->endpoint_names);
	critical_path_deinit(&a->path);
	route_queue_deinit(&a->route_queue);
	error_free(a->failure);
	wait_reasons_deinit(&a->reasons);
	vec_each(totals, &a->thread_totals)
		map_clear(&totals->wakers);
	vec_free(&a->thread_totals);
	vec_free(&a->pause_totals_by_process);
	vec_free(&a->throttling_totals);
	vec_free(&a->pauses);
	vec_free(&a->throttling);
	vec_free(&a->compilations);
	vec_free(&a->event_matches);
	vec_free(&a->samples_allocations);
	runtime_frames_deinit(&a->runtime_frames);
	runtime_sampler_deinit(&a->sampler);
	vec_free(&a->stack);
}
