#include "analysis/startup.h"

#include "analysis/attribution.h"
#include "base/clock.h"
#include "base/text.h"
#include "clr/events.h"
#include "clr/libraries.h"
#include "model/processes.h"

#define MAX_INTERVALS (4 * 1000 * 1000)
/* The time is divided into this many slots, and each goes whole to one cause. */
#define SLOTS 200000
#define MAX_AWAIT_DEPTH 256

/* The latest await of an async method. */
struct suspension {
	uint32_t awaited;
	const struct location *line; /* NULL in a library */
};

struct slot {
	const struct location *cause;
	uint8_t part;
	bool is_taken;
};

struct timeline {
	uint64_t start, end;
	struct slot *slots;
};

static bool serves_a_request(const struct sample *sample)
{
	for (uint32_t i = 0; i < sample->stack.depth; i++) {
		const struct function *function = stack_function(sample->stack, i);

		if (text_starts(function->module->name, KESTREL_ASSEMBLY) &&
		    strstr(function->name ?: "", ".ProcessRequests"))
			return true;
	}
	return false;
}

static enum startup_part part_of_work(enum runtime_work work, bool has_managed_code)
{
	switch (work) {
	case WORK_JIT:
		return STARTUP_JIT;
	case WORK_ASSEMBLY_LOADING:
		return STARTUP_ASSEMBLIES;
	case WORK_TRACING:
		return STARTUP_TRACING;
	case WORK_GC:
		return STARTUP_GC;
	case WORK_TYPE_LOADING:
	case WORK_METHOD_PREPARATION:
		return has_managed_code ? STARTUP_TYPES : STARTUP_RUNTIME;
	default:
		return has_managed_code ? STARTUP_CODE : STARTUP_RUNTIME;
	}
}

/* Returns the innermost frame with a name outside the kernel and libc, or NULL. */
static const struct location *native_cause(struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct function *function = stack_function(stack, i);

		if (function->kind != MODULE_KERNEL && function->name &&
		    !text_starts(function->module->name, "libc.") &&
		    !text_starts(function->module->name, "libc-"))
			return &function->anywhere;
	}
	return NULL;
}

static struct startup_interval classify_cpu(const struct sample *sample)
{
	struct stack stack = sample->stack;
	const struct location *frame = stack.frames[attribution_user_frame(stack)];
	bool is_managed = frame->function->kind == MODULE_MANAGED;
	struct startup_interval interval = {
		.start = sample->end - MIN(sample->weight, sample->end),
		.end = sample->end,
		.part = part_of_work(runtime_work_of(stack, sample->thread->name), is_managed)
	};

	for (uint32_t i = 0; i < stack.depth && interval.part != STARTUP_JIT; i++) {
		if (text_starts(stack_function(stack, i)->name ?: "",
				"System.Diagnostics.Tracing.EventSource.SendCommand"))
			interval.part = STARTUP_TRACING;
	}
	interval.cause = is_managed ? location_by_line(frame) : native_cause(stack);
	return interval;
}

static struct startup_interval classify_wait(const struct sample *sample)
{
	const struct location *frame = sample->stack.frames[attribution_user_frame(sample->stack)];
	bool is_blocked = sample->state != STATE_RUNNABLE;
	struct startup_interval wait = { sample->start, sample->end, sample->stack.frames[0],
					 STARTUP_WAITS };

	if (is_blocked && function_is_user_code(frame->function))
		wait.cause = location_by_line(frame);
	if (sample->state == STATE_TRACING || sample->state == STATE_GC)
		wait.part = sample->state == STATE_GC ? STARTUP_GC : STARTUP_TRACING;
	else if (is_blocked && sample->for_task)
		wait.part = STARTUP_AWAITS;
	else if (is_blocked && frame->function->kind != MODULE_MANAGED)
		wait.part = STARTUP_RUNTIME;
	return wait;
}

static bool has_room(struct startup *s, const struct startup_process *process, uint64_t time)
{
	if (process->first_request && time > process->first_request)
		return false;
	if (++s->intervals > MAX_INTERVALS && !s->full_at)
		s->full_at = time;
	return !s->full_at;
}

void startup_add_sample(struct startup *s, const struct sample *sample)
{
	if (!sample->thread)
		return;

	struct startup_process *process = vec_slot(&s->processes, sample->thread->process->index);
	struct startup_thread *thread = vec_slot(&s->threads, sample->thread->index);

	if (sample->view == VIEW_CPU && !process->first_request && serves_a_request(sample))
		process->first_request = sample->start;
	if (!has_room(s, process, sample->start))
		return;
	if (sample->view == VIEW_CPU)
		vec_push(&thread->samples, classify_cpu(sample));
	else if (sample->view == VIEW_STATES && sample->state == STATE_RUNNING)
		vec_push(&thread->running,
			 (struct startup_interval){ .start = sample->start, .end = sample->end });
	else if (sample->view == VIEW_THREAD_TIME && sample->start < sample->end &&
		 (sample->state != STATE_IDLE || sample->thread->tid == sample->thread->pid))
		vec_push(&thread->waits, classify_wait(sample));
}

/* The runtime reports a compilation or a load once it is done, so that names the samples before. */
static void name_samples(struct startup_thread *thread, size_t *first, enum startup_part part,
			 struct frames *frames, const char *name)
{
	for (; *first < thread->samples.len; ++*first) {
		if (thread->samples.at[*first].part == part)
			thread->samples.at[*first].cause = frames_marker(frames, name);
	}
}

/* A caller is suspended after its callee, but the innermost await with a line says the most. */
static void add_await(struct startup_process *process, const struct record *record)
{
	struct suspension *at =
		map_intern_id(&process->suspensions, record_number(record, "Task"), sizeof(*at));
	const struct location *cause = NULL;

	*at = (struct suspension){ record_number(record, "Awaited"),
				   record->stack.depth ? location_by_line(record->stack.frames[0]) :
							 NULL };
	if (!at->line)
		return;
	for (size_t depth = 0; at && depth < MAX_AWAIT_DEPTH; depth++) {
		cause = at->line ?: cause;
		at = map_find_id(&process->suspensions, at->awaited);
	}
	vec_push(&process->awaits,
		 (struct startup_interval){ .start = record->time, .cause = cause });
}

void startup_add_record(struct startup *s, const struct analysis *a, const struct thread *thread,
			const struct record *record)
{
	const struct process *owner = model_find_process(&a->model, record->pid);
	struct frames *frames = &a->config.tables->frames;

	if (!owner)
		return;

	struct startup_process *process = vec_slot(&s->processes, owner->index);
	struct startup_thread *state = thread ? vec_slot(&s->threads, thread->index) : NULL;
	struct clr_event event = clr_decode(record);

	if (record->schema->builtin == BUILTIN_RUNTIME)
		process->attached_at = record->time;
	if (thread && thread->work.request && !thread->work.request->is_span &&
	    !process->first_request)
		process->first_request = record->time;
	if (record->schema->builtin == BUILTIN_AWAIT && has_room(s, process, record->time))
		add_await(process, record);
	if (state && event.id == CLR_METHOD_LOAD) {
		auto_free char *name = clr_readable_method(&event.method);

		name_samples(state, &state->unnamed_jit, STARTUP_JIT, frames, name);
	} else if (state && event.id == CLR_MODULE_LOAD) {
		auto_free char *path = clr_text(event.module.path);
		auto_free char *name = assembly_name_of(path);

		name_samples(state, &state->unnamed_load, STARTUP_ASSEMBLIES, frames, name);
	}
}

/* Returns the process that got a request first, or else the first .NET process that began in the
 * trace. */
static const struct process *choose_process(struct startup *s, const struct analysis *a)
{
	const char **launched = map_find(&a->stats.settings, "launched", strlen("launched"));
	const struct process *chosen = NULL;
	uint64_t earliest = UINT64_MAX;

	if (!launched)
		return NULL;
	model_each_described(process, &a->model) {
		uint64_t request =
			vec_slot(&s->processes, process->index)->first_request ?: UINT64_MAX;

		if (process->runtime_version &&
		    (!a->config.filter.pid || a->config.filter.pid == process->pid) &&
		    (!chosen || request < earliest)) {
			chosen = process;
			earliest = request;
		}
	}
	return chosen;
}

static size_t slot_at(const struct timeline *t, uint64_t time)
{
	return (size_t)((double)(MIN(MAX(time, t->start), t->end) - t->start) /
				(double)(t->end - t->start) * SLOTS +
			0.5);
}

/* Gives `what` the slots from `start` to `end` that are still free. */
static void take(struct timeline *t, uint64_t start, uint64_t end,
		 const struct startup_interval *what)
{
	for (size_t i = slot_at(t, start), last = slot_at(t, end); i < last; i++) {
		if (!t->slots[i].is_taken)
			t->slots[i] = (struct slot){ what->cause, what->part, true };
	}
}

/* With thread states, a sample stands for the running time back to the sample before it. */
static void take_running(struct timeline *t, const struct startup_thread *thread, bool has_states)
{
	const struct startup_interval *next = thread->samples.at;

	if (!has_states) {
		vec_each(sample, &thread->samples)
			take(t, sample->start, sample->end, sample);
	}
	if (!has_states || !thread->samples.len)
		return;
	vec_each(slice, &thread->running) {
		for (; next < vec_last(&thread->samples) && next->end < slice->end; next++)
			take(t, slice->start, MAX(slice->start, next->end), next);
		take(t, slice->start, slice->end, next);
	}
}

/* The main thread waits for the task of an async Main, which is suspended at the latest await. */
static void take_await(struct timeline *t, const struct startup_process *process,
		       struct startup_interval wait)
{
	size_t count = vec_count_at_most(&process->awaits, wait.end);

	for (; count-- && wait.end > wait.start;
	     wait.end = MIN(wait.end, process->awaits.at[count].start)) {
		take(t, MAX(wait.start, process->awaits.at[count].start), wait.end,
		     &(struct startup_interval){ .cause = process->awaits.at[count].cause,
						 .part = STARTUP_AWAITS });
	}
	take(t, wait.start, wait.end, &wait);
}

static bool is_helper(const struct startup *s, const struct thread *thread)
{
	return thread->process == s->process && thread->tid != thread->pid &&
	       !thread_serves_tracing(thread) && !text_starts(thread->name, ".NET Tiered") &&
	       !text_starts(thread->name, ".NET BGC");
}

static void fill(struct startup *s, const struct analysis *a, struct timeline *t)
{
	const struct startup_process *process = &s->processes.at[s->process->index];
	const struct thread *first = process_find_thread(s->process, s->process->pid);
	const struct startup_thread none = { 0 },
				    *main_thread = first ? &s->threads.at[first->index] : &none;
	struct frames *frames = &a->config.tables->frames;

	take_running(t, main_thread, a->model.has_states);
	/* The runtime stops early in its start, until dntrace has attached and resumed it. */
	take(t, t->start, process->attached_at,
	     &(struct startup_interval){
		     .part = STARTUP_TRACING,
		     .cause = frames_marker(frames, "[waiting for dntrace to attach]") });
	vec_each(thread, &a->model.threads) {
		if (is_helper(s, *thread))
			take_running(t, &s->threads.at[(*thread)->index], a->model.has_states);
	}
	vec_each(thread, &a->model.threads) {
		vec_each(wait, &s->threads.at[(*thread)->index].waits) {
			if (is_helper(s, *thread) && function_is_user_code(wait->cause->function) &&
			    text_starts((*thread)->name, ".NET TP"))
				take(t, wait->start, wait->end, wait);
		}
	}
	vec_each(wait, &main_thread->waits) {
		if (wait->part == STARTUP_AWAITS)
			take_await(t, process, *wait);
		else
			take(t, wait->start, wait->end, wait);
	}
	take(t, t->start, t->end,
	     &(struct startup_interval){ .part = STARTUP_WAITS,
					 .cause = frames_marker(frames, "[not recorded]") });
}

static int by_time(const void *a, const void *b)
{
	const struct startup_cause *x = a, *y = b;

	return COMPARE(y->ns, x->ns)							   ?:
		       COMPARE(x->location->function->index, y->location->function->index) ?:
		       COMPARE(x->location->line, y->location->line);
}

static void add_up(struct startup *s, const struct timeline *t)
{
	auto_map struct map causes = { 0 };

	for (size_t i = 0; i < SLOTS; i++) {
		const struct slot *slot = &t->slots[i];
		const uintptr_t key[] = { slot->part, (uintptr_t)slot->cause };
		uint64_t ns = s->total / SLOTS + (i < s->total % SLOTS);
		struct startup_cause *cause =
			map_intern(&causes, key, sizeof(key), sizeof(*cause), NULL);

		*cause = (struct startup_cause){ slot->part, slot->cause, cause->ns + ns };
		s->ns[slot->part] += ns;
	}
	map_each(struct startup_cause, cause, &causes) {
		if (cause->location)
			vec_push(&s->causes, *cause);
	}
	vec_sort(&s->causes, by_time);
}

void startup_finish(struct startup *s, const struct analysis *a)
{
	s->process = choose_process(s, a);
	if (!s->process)
		return;
	vec_extend(&s->threads, a->model.threads.len);

	uint64_t request = s->processes.at[s->process->index].first_request;
	auto_free struct slot *slots = xcalloc(SLOTS, sizeof(*slots));
	struct timeline t = { s->process->start,
			      request			?:
				      s->process->ended ? s->process->end :
							  a->to,
			      slots };

	s->until = s->full_at && s->full_at < t.end ? UNTIL_TRACE_ENDS :
		   request			    ? UNTIL_REQUEST :
		   s->process->ended		    ? UNTIL_EXIT :
						      UNTIL_TRACE_ENDS;
	t.end = MAX(MIN(t.end, s->full_at ?: UINT64_MAX), t.start + 1);
	s->total = t.end - t.start;
	fill(s, a, &t);
	add_up(s, &t);
}

void startup_deinit(struct startup *s)
{
	vec_each(thread, &s->threads) {
		vec_free(&thread->samples);
		vec_free(&thread->running);
		vec_free(&thread->waits);
	}
	vec_each(process, &s->processes) {
		vec_free(&process->awaits);
		map_clear(&process->suspensions);
	}
	vec_free(&s->threads);
	vec_free(&s->processes);
	vec_free(&s->causes);
}
