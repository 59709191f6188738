#include "analysis/analysis.h"

#include "base/clock.h"
#include "base/text.h"
#include "clr/method_name.h"
#include "clr/schemas.h"

#define MAX_LISTED (2 * 1000 * 1000)
#define MAX_WAKERS 64
/* The runtime samples one allocation for this many bytes, on average. */
#define SAMPLING_DISTANCE (100 * KIB)
#define STARVATION 6

const struct view_info *view_info(enum view view)
{
	static const struct view_info views[VIEWS] = {
		[VIEW_CPU] = { "cpu", "CPU", UNIT_TIME, "CPU samples", "--profile cpu-sampling" },
		[VIEW_THREAD_TIME] = { "thread-time", "Thread time", UNIT_TIME, "thread states",
				       "--profile thread-time" },
		[VIEW_BLOCKED] = { "blocked", "Blocked", UNIT_TIME, "blocked time",
				   "--profile thread-time" },
		[VIEW_ALLOC] = { "alloc", "Allocations", UNIT_BYTES, "allocation samples",
				 "--profile gc-verbose" },
		[VIEW_EXCEPTIONS] = { "exceptions", "Exceptions", UNIT_COUNT, "exceptions",
				      "--profile dotnet-common" },
		[VIEW_LOCKS] = { "locks", "Locks", UNIT_TIME, "waits for locks",
				 "--profile thread-time" },
		[VIEW_EVENT] = { "event", "Events", UNIT_COUNT, "such events",
				 "--providers or --perf-events" },
	};
	return &views[view];
}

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

static bool wants(const struct analysis *a, enum view view)
{
	return a->config.views & 1U << view;
}

/* Cuts a stretch of time down to the filter's. False if nothing is left. */
static bool clip(const struct analysis *a, uint64_t *start, uint64_t *end)
{
	*start = MAX(*start, a->from);
	*end = MIN(*end, a->to);
	return *start < *end;
}

/* Puts `label`, if any, on top of the stack, which then is never empty. */
static void observe(struct analysis *a, enum view view, struct sample sample,
		    const struct location *label)
{
	if (!wants(a, view))
		return;
	if (label || !sample.stack.depth) {
		a->stack.len = 0;
		if (label)
			vec_push(&a->stack, label);
		for (uint32_t i = 0; i < sample.stack.depth; i++)
			vec_push(&a->stack, sample.stack.frames[i]);
		if (!sample.stack.depth)
			vec_push(&a->stack, frames_marker(&a->config.tables->frames, "[no stack]"));
		sample.owner += label != NULL;
		sample.stack = stack_of(&a->stack);
	}
	sample.view = view;
	a->config.observe(a->config.context, &sample);
}

static struct stack drop_leaves(struct stack stack, uint32_t count)
{
	return count ? (struct stack){ stack.frames + count, stack.depth - count } : stack;
}

/* How the runtime and the kernel go about a wait is noise, unless it is all that explains it. */
static void set_wait_stack(struct sample *sample, struct stack stack,
			   const struct stack_reason *from_stack)
{
	uint32_t hidden = sample->state == STATE_IO || sample->state == STATE_OTHER ?
				  0 :
				  MIN(from_stack->innermost_managed ?: from_stack->caller,
				      from_stack->caller);

	sample->stack = drop_leaves(stack, hidden);
	sample->owner = from_stack->caller - hidden;
}

static void on_slice(void *context, const struct state_slice *slice)
{
	struct analysis *a = context;
	struct thread *thread = slice->thread;
	struct sample sample = { .thread = thread,
				 .start = slice->start,
				 .end = slice->end,
				 .state = slice->state,
				 .for_task = slice->from_stack.for_task };

	if (!analysis_selects(a, thread) || !clip(a, &sample.start, &sample.end))
		return;
	sample.weight = sample.end - sample.start;
	thread->shown[slice->state] += sample.weight;
	if (slice->was_woken && slice->state != STATE_IDLE) {
		uint64_t waker = (uint64_t)slice->waker_pid << 32 | slice->waker_tid;
		if (map_count(&thread->wakers) < MAX_WAKERS || map_find_id(&thread->wakers, waker))
			++*(uint64_t *)map_intern_id(&thread->wakers, waker, sizeof(uint64_t));
	}
	if (slice->state >= FIRST_BLOCKED_STATE)
		set_wait_stack(&sample, slice->stack, &slice->from_stack);
	observe(a, VIEW_STATES, sample, NULL);
	if (slice->state == STATE_RUNNING ||
	    !(a->config.views & ~(1U << VIEW_CPU | 1U << VIEW_STATES)))
		return;
	struct stack_reason from_stack =
		slice->state == STATE_RUNNABLE ?
			wait_reason_of(&a->threads.roles, slice->stack, "") :
			slice->from_stack;
	set_wait_stack(&sample, slice->stack, &from_stack);
	observe(a, VIEW_THREAD_TIME, sample, a->state_labels[slice->state]);
	if (slice->state != STATE_RUNNABLE && slice->state != STATE_IDLE)
		observe(a, VIEW_BLOCKED, sample, a->state_labels[slice->state]);
	/* These are native locks, and waits that began before the recording. */
	if (slice->state == STATE_LOCK && !slice->announced) {
		sample.other_tid = slice->waker_pid == thread->pid ? slice->waker_tid : 0;
		observe(a, VIEW_LOCKS, sample, NULL);
	}
}

static void end_lock_wait(struct analysis *a, const struct thread *thread, uint64_t time)
{
	struct sample sample = { .thread = thread,
				 .start = thread->lock.since,
				 .end = time,
				 .state = STATE_LOCK,
				 .other_tid = thread->lock_releaser ?: thread->lock_owner };

	if (!sample.start || !analysis_selects(a, thread) || !clip(a, &sample.start, &sample.end))
		return;
	struct stack_reason from_stack =
		wait_reason_of(&a->threads.roles, stack_of(&thread->lock.stack), "");
	sample.weight = sample.end - sample.start;
	set_wait_stack(&sample, stack_of(&thread->lock.stack), &from_stack);
	observe(a, VIEW_LOCKS, sample, NULL);
}

/* A pause stops every thread, so only the process and the time can rule one out. */
static void on_pause(void *context, const struct gc_pause *pause)
{
	struct analysis *a = context;
	uint32_t pid = a->config.filter.pid;

	if ((!pid || pid == pause->pid) && pause->start >= a->from && pause->start < a->to &&
	    a->pauses.len < MAX_LISTED)
		vec_push(&a->pauses, *pause);
}

static const struct location *type_label(struct analysis *a, const struct record *record,
					 const char *field)
{
	auto_free char *type = record_text(record, field);
	auto_free char *readable = clr_type_name(type);

	return frames_marker(&a->config.tables->frames, *readable ? readable : "[unknown type]");
}

static void add_compilation(struct analysis *a, struct thread *thread, const struct record *record)
{
	static const char *const tiers[] = { "unknown",	     "minimal",
					     "optimised",    "quick",
					     "tier 1",	     "tier 1 (OSR)",
					     "instrumented", "tier 1, instrumented" };
	auto_free char *type = record_text(record, "MethodNamespace");
	auto_free char *name = record_text(record, "MethodName");
	auto_free char *signature = record_text(record, "MethodSignature");
	uint64_t since = thread ? thread->jit_since : 0;

	if (thread)
		thread->jit_since = 0;
	vec_push(&a->compilations,
		 (struct compilation){ clr_method_name(type, name, signature), record->time,
				       since ? record->time - since : 0,
				       record_number(record, "MethodSize"),
				       tiers[record_number(record, "MethodFlags") >> 7 & 7] });
}

static void add_runtime_event(struct analysis *a, struct thread *thread,
			      const struct record *record, struct sample sample)
{
	enum clr_event id = clr_event_of(record->schema);

	sample.owner = stack_own_code(sample.stack);
	a->has_allocation_ticks |= id == CLR_ALLOCATION_TICK;
	if (wants(a, VIEW_ALLOC) &&
	    id == (a->has_allocation_ticks ? CLR_ALLOCATION_TICK : CLR_ALLOCATION_SAMPLED)) {
		sample.weight = record_number(record, "AllocationAmount64") ?:
					MAX(record_number(record, "ObjectSize"), SAMPLING_DISTANCE);
		observe(a, VIEW_ALLOC, sample, type_label(a, record, "TypeName"));
	} else if (wants(a, VIEW_EXCEPTIONS) && id == CLR_EXCEPTION) {
		auto_free char *message = record_text(record, "ExceptionMessage");
		sample.message = message;
		observe(a, VIEW_EXCEPTIONS, sample, type_label(a, record, "ExceptionType"));
	} else if (id == CLR_GC_TRIGGERED) {
		sample.state = gc_reason_is_induced(record_number(record, "Reason")) ? STATE_OTHER :
										       STATE_GC;
		observe(a, VIEW_GC_TRIGGERS, sample, NULL);
	} else if (id == CLR_POOL_ADJUSTMENT) {
		a->starvations += record_number(record, "Reason") == STARVATION;
	} else if (id == CLR_JIT_STARTED && thread) {
		thread->jit_since = record->time;
	} else if (id == CLR_METHOD_LOAD && a->config.wants_compilations &&
		   a->compilations.len < MAX_LISTED) {
		add_compilation(a, thread, record);
	}
}

bool analysis_is_chosen_event(struct analysis *a, const struct schema *schema)
{
	uint8_t *match = vec_slot(&a->event_matches, schema->index);
	const char *wanted = a->config.event_name;

	if (!*match) {
		auto_free char *label = schema_label(schema);
		size_t len = strlen(schema->provider);
		if (strncasecmp(wanted, label, len) == 0 &&
		    (wanted[len] == '/' || wanted[len] == ':'))
			wanted += len + 1;
		*match = 1 + (strcasecmp(wanted, label + len + 1) == 0);
	}
	return *match == 2;
}

/* The runtime samples every managed thread, running or not. Only the stack can tell which. */
static void add_runtime_sample(struct analysis *a, const struct record *record,
			       struct sample sample)
{
	struct stack_reason from_stack = wait_reason_of(&a->threads.roles, sample.stack, "");
	bool external = record_number(record, "Type") != SAMPLED_MANAGED;

	a->has_runtime_samples = true;
	sample.weight = a->info.sampler_interval ?: MILLISECOND;
	if (!external || !from_stack.explicit || !sample.thread) {
		observe(a, VIEW_CPU, sample, NULL);
		observe(a, VIEW_THREAD_TIME, sample, NULL);
		return;
	}
	sample.state = from_stack.reason;
	sample.for_task = from_stack.for_task;
	sample.owner = from_stack.caller;
	observe(a, VIEW_THREAD_TIME, sample, a->state_labels[sample.state]);
	if (sample.state != STATE_IDLE)
		observe(a, VIEW_BLOCKED, sample, a->state_labels[sample.state]);
}

static void add_wait_sample(struct analysis *a, const struct record *record, struct sample sample)
{
	struct stack_reason from_stack =
		wait_reason_of(&a->threads.roles, sample.stack, sample.thread->name);

	sample.weight = record_number(record, "PeriodNs");
	sample.state =
		sample.thread->lock.since && from_stack.in_futex ? STATE_LOCK : from_stack.reason;
	sample.for_task = from_stack.for_task;
	set_wait_stack(&sample, sample.stack, &from_stack);
	if (sample.state != STATE_IDLE)
		observe(a, VIEW_BLOCKED, sample, a->state_labels[sample.state]);
}

static void add_selected(struct analysis *a, struct thread *thread, const struct record *record)
{
	struct sample sample = { .thread = thread,
				 .start = record->time,
				 .end = record->time,
				 .weight = 1,
				 .stack = record->stack };

	if (wants(a, VIEW_EVENT) && analysis_is_chosen_event(a, record->schema))
		observe(a, VIEW_EVENT, sample, NULL);
	if (record->schema->builtin == BUILTIN_SAMPLE) {
		sample.weight = cursor_peek(record_payload(record), 0, sizeof(uint64_t));

		observe(a, VIEW_CPU, sample, NULL);
		if (a->threads.has_states)
			observe(a, VIEW_THREAD_TIME, sample, NULL);
	} else if (record->schema->builtin == BUILTIN_WAIT_SAMPLE && thread &&
		   !a->threads.has_states) {
		add_wait_sample(a, record, sample);
	} else if (is_runtime_sample(record->schema)) {
		add_runtime_sample(a, record, sample);
	} else if (record->schema->is_clr) {
		add_runtime_event(a, thread, record, sample);
	}
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct analysis *a = container_of(sink, struct analysis, sink);
	uint32_t pid = a->config.filter.pid;

	if (clr_event_of(record->schema) == CLR_CONTENTION_STOP) {
		const struct thread *waiter = threads_find(&a->threads, record->pid, record->tid);
		if (waiter)
			end_lock_wait(a, waiter, record_true_time(record));
	}
	struct thread *thread = threads_add(&a->threads, record);
	bool in_range =
		record->time >= a->from && record->time < a->to && (!pid || pid == record->pid);
	bool selected = in_range && analysis_selects(a, thread);
	a->last_time = record->time;
	gc_add(&a->gc, &a->threads, record);
	if (selected || !schema_is_event(record->schema))
		trace_stats_add(&a->stats, record);
	if (selected)
		add_selected(a, thread, record);
	if (in_range && record->schema->builtin == BUILTIN_THROTTLED &&
	    a->throttling.len < MAX_LISTED)
		vec_push(&a->throttling,
			 (struct throttled){ record->time, record_number(record, "Periods"),
					     record_number(record, "ThrottledNs"),
					     record_number(record, "QuotaNs"),
					     record_number(record, "PeriodNs") });
	if (a->config.record && (selected || !schema_is_event(record->schema)))
		return a->config.record(a->config.context, thread, record);
	return NULL;
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct analysis *a = container_of(sink, struct analysis, sink);
	const struct filter *filter = &a->config.filter;

	a->info = *info;
	a->threads.start = a->last_time = info->start;
	a->from = info->start + filter->from;
	a->to = filter->to ? info->start + filter->to : UINT64_MAX;
	return NULL;
}

void analysis_finish(struct analysis *a)
{
	vec_each(thread, &a->threads.all) {
		if (!(*thread)->ended)
			end_lock_wait(a, *thread, a->last_time);
	}
	threads_finish(&a->threads, a->last_time);
	a->to = MAX(MIN(a->to, a->last_time), a->from);
}

void analysis_init(struct analysis *a, const struct analysis_config *config)
{
	*a = (struct analysis){ { .begin = on_begin, .record = on_record },
				*config,
				.threads = { .on_slice = on_slice, .context = a },
				.gc = { .on_pause = on_pause, .context = a } };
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
	threads_deinit(&a->threads);
	gc_deinit(&a->gc);
	vec_free(&a->pauses);
	vec_free(&a->throttling);
	vec_free(&a->compilations);
	vec_free(&a->event_matches);
	vec_free(&a->stack);
}
