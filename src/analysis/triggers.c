#include "analysis/triggers.h"

#include <fnmatch.h>

#include "analysis/attribution.h"
#include "analysis/display_name.h"
#include "analysis/trace_stats.h"
#include "base/clock.h"
#include "base/text.h"

#define LONGEST_BUCKET SECOND
#define SHORTEST_CPU_TIME (200 * MILLISECOND)
#define SYNTAX_HINT                                                                        \
	"the triggers are request=TIME, gc-pause=TIME, lock-wait=TIME, exception[=TYPE], " \
	"cpu=PERCENT:TIME, "                                                               \
	"event=PROVIDER/EVENT[:FIELD=VALUE,...] and exit"

static const char *const names[TRIGGER_KINDS] = { "gc-pause", "lock-wait", "exception", "cpu",
						  "event",    "exit",	   "request" };

/* When and where a trigger's cause began. */
struct cause {
	uint64_t time;
	uint32_t pid, tid;
	const struct function *function; /* may be NULL */
};

/* The CPU use of a process, which is kept while it stays above a trigger's threshold. */
struct load {
	/* When it rose above the threshold; 0 until a whole bucket has been above it. */
	uint64_t since;
	uint64_t cpu_ns; /* the CPU time in the present bucket */
	bool fired;
};

static struct error *parse_cpu(struct trigger *trigger, const char *text)
{
	char *end;

	trigger->percent = strtod(text, &end);
	end += *end == '%';
	if (!(trigger->percent > 0) || *end != ':')
		return error_with(STATUS_ARGUMENT,
				  "it needs a share of one CPU and a time, as in cpu=80%%:10s");
	TRY(duration_parse(end + 1, &trigger->duration));
	return trigger->duration < SHORTEST_CPU_TIME ?
		       error_with(STATUS_ARGUMENT, "its time has to be at least %s",
				  format_time(SHORTEST_CPU_TIME).text) :
		       NULL;
}

/* Returns TRIGGER_KINDS if no trigger has this name. */
static enum trigger_kind kind_named(const char *name)
{
	enum trigger_kind kind = 0;

	while (kind < TRIGGER_KINDS && strcasecmp(name, names[kind]) != 0)
		kind++;
	return kind;
}

/* Returns the length of `text` up to one of `stops` that is outside a generic type's brackets. */
static size_t span_outside_brackets(const char *text, const char *stops)
{
	size_t len = 0;

	for (int depth = 0; text[len] && (depth > 0 || !strchr(stops, text[len])); len++)
		depth += (text[len] == '<' || text[len] == '[') -
			 (text[len] == '>' || text[len] == ']');
	return len;
}

static struct error *add_exception_type(struct trigger *trigger, const char *type)
{
	enum trigger_kind kind = kind_named(type);

	if (strchr(type, '=') || (kind != TRIGGER_KINDS && kind != TRIGGER_EXCEPTION) ||
	    type[span_outside_brackets(type, " \t:\"'")])
		return error_remedy(
			error_with(STATUS_ARGUMENT, "'%s' is not the name of a type", type),
			"put commas between types, and give each trigger a --trigger of its own");
	if (*type)
		vec_push(&trigger->patterns, xstrdup(type));
	return NULL;
}

static struct error *parse_exception(struct trigger *trigger, const char *list)
{
	while (*list) {
		size_t len = span_outside_brackets(list, ",;|");
		auto_free char *type = xstrndup(list, len);
		TRY(add_exception_type(trigger, text_unquote(type)));
		list += len + (list[len] != '\0');
	}
	if (!trigger->patterns.len)
		vec_push(&trigger->patterns, xstrdup("*"));
	return NULL;
}

static struct error *parse_value(struct trigger *trigger, const char *value)
{
	switch (trigger->kind) {
	case TRIGGER_GC_PAUSE:
	case TRIGGER_LOCK_WAIT:
	case TRIGGER_REQUEST:
		return duration_parse(value, &trigger->duration);
	case TRIGGER_EXCEPTION:
		return parse_exception(trigger, value);
	case TRIGGER_CPU:
		return parse_cpu(trigger, value);
	case TRIGGER_EVENT:
		return event_filter_parse(&trigger->event_filter, value);
	default:
		return *value ? error_with(STATUS_ARGUMENT, "it takes no value") : NULL;
	}
}

/* Returns the kind of the trigger `text`, and sets `*rest` to its value. */
static enum trigger_kind split_trigger(const char *text, const char **rest)
{
	size_t len = strcspn(text, "=>:");
	auto_free char *name = xstrndup(text, len);

	*rest = text + len + (text[len] != '\0');
	return kind_named(text_trim(name));
}

bool triggers_need_requests(const char *text)
{
	return split_trigger(text, &text) == TRIGGER_REQUEST;
}

struct error *triggers_add(struct triggers *t, const char *text)
{
	const char *rest;
	enum trigger_kind kind = split_trigger(text, &rest);
	auto_free char *value = xstrdup(rest);

	if (kind == TRIGGER_KINDS)
		return error_remedy(error_with(STATUS_ARGUMENT, "there is no trigger '%s'", text),
				    SYNTAX_HINT);
	vec_push(&t->list, (struct trigger){ .kind = kind });
	struct error *err = parse_value(vec_last(&t->list), text_trim(value));
	return err ? error_wrap(err, "cannot use the trigger '%s'", text) : NULL;
}

bool triggers_have(const struct triggers *t, enum trigger_kind kind)
{
	vec_each(trigger, &t->list) {
		if (trigger->kind == kind)
			return true;
	}
	return false;
}

uint64_t triggers_longest(const struct triggers *t)
{
	uint64_t longest = 0;

	vec_each(trigger, &t->list)
		longest = MAX(longest, trigger->duration + LONGEST_BUCKET);
	return longest;
}

/* Calls `t->fire` with a clause built from `cause` and `what`. Frees `what`. */
static void fire(const struct triggers *t, struct cause cause, char *what)
{
	auto_free char *label = cause.function ? display_label(cause.function) : NULL;
	auto_free char *thread = cause.tid ? xasprintf("thread %u of ", cause.tid) : NULL;
	auto_free char *why = xasprintf("%sprocess %u %s%s%s", thread ?: "", cause.pid, what,
					label ? " in " : "", label ?: "");

	free(what);
	t->fire(t->context, cause.time, why);
}

/*
 * Returns true once for each interval that reaches the trigger's duration. `key` is the index of
 * the interval's thread or process, or its request's id.
 */
static bool is_too_long(struct trigger *trigger, uint64_t key, uint64_t length, bool has_ended)
{
	void *fired = map_find_id(&trigger->fired, key);
	bool fires = !fired && length && length >= trigger->duration;

	if (fired && has_ended)
		map_remove(&trigger->fired, fired);
	else if (fires && !has_ended)
		map_intern_id(&trigger->fired, key, 0);
	return fires;
}

static void check_lock_wait(struct triggers *t, const struct lock_wait *wait, bool has_ended)
{
	const struct thread *thread = wait->thread;

	vec_each(trigger, &t->list) {
		if (trigger->kind != TRIGGER_LOCK_WAIT ||
		    !is_too_long(trigger, thread->index, wait->end - wait->start, has_ended))
			continue;
		struct stack_reason reason = stack_reason_of(&t->reasons.roles, wait->stack, "");
		struct cause cause = { .time = wait->start,
				       .pid = thread->pid,
				       .tid = thread->tid };
		if (wait->stack.depth)
			cause.function = stack_function(
				wait->stack,
				attribution_waiting_frame(wait->stack, STATE_LOCK, &reason));
		fire(t, cause,
		     xasprintf("waited over %s for a lock", format_time(trigger->duration).text));
	}
}

static void check_pause(struct triggers *t, const struct gc_pause *pause, uint64_t end,
			bool has_ended)
{
	const struct process *process = pause->process;

	vec_each(trigger, &t->list) {
		if (trigger->kind == TRIGGER_GC_PAUSE &&
		    is_too_long(trigger, process->index, end - pause->start, has_ended))
			fire(t,
			     (struct cause){
				     .time = pause->start, .pid = process->pid, .tid = pause->tid },
			     xasprintf("stopped all threads over %s for a GC",
				       format_time(trigger->duration).text));
	}
}

static void check_request(struct triggers *t, const struct request *request, uint64_t end,
			  bool has_ended)
{
	const struct route *route = request->tag.route;

	vec_each(trigger, &t->list) {
		if (trigger->kind == TRIGGER_REQUEST &&
		    is_too_long(trigger, request->tag.id, end - MIN(end, request->start),
				has_ended))
			fire(t,
			     (struct cause){ .time = request->start, .pid = request->process->pid },
			     xasprintf("took over %s for a request%s%s",
				       format_time(trigger->duration).text, route ? " to " : "",
				       route ? route->name : ""));
	}
}

static void on_request(void *context, const struct request *request)
{
	struct triggers *t = context;

	if (request->finished)
		interval_totals_add(&t->requests, request->end - request->start, false);
	/* A request whose stop may have been lost is not known to be long. */
	check_request(t, request, request->finished || !request->gap ? request->end : 0, true);
}

static void on_lock_wait(void *context, const struct lock_wait *wait)
{
	struct triggers *t = context;

	interval_totals_add(&t->lock_waits, wait->end - wait->start, wait->length_unknown);
	check_lock_wait(t, wait, true);
}

static void on_slice(void *context, const struct state_slice *slice)
{
	struct triggers *t = context;
	struct explained_slice explained = wait_reasons_explain(&t->reasons, slice);

	if (explained.is_unreported_lock_wait)
		on_lock_wait(t, &(struct lock_wait){ .thread = slice->thread,
						     .start = slice->start,
						     .end = slice->end,
						     .stack = explained.stack });
}

static void on_pause(void *context, const struct gc_pause *pause)
{
	struct triggers *t = context;

	interval_totals_add(&t->pauses, pause->end - pause->start, pause->length_unknown);
	check_pause(t, pause, pause->end, true);
}

struct model_listener triggers_listener(struct triggers *t)
{
	return (struct model_listener){ .slice = triggers_have(t, TRIGGER_LOCK_WAIT) ? on_slice :
										       NULL,
					.lock_wait = on_lock_wait,
					.pause = on_pause,
					.request = on_request,
					.context = t };
}

static struct cause cause_of(const struct record *record)
{
	struct cause cause = { .time = record->time, .pid = record->pid, .tid = record->tid };

	if (record->stack.depth)
		cause.function =
			stack_function(record->stack, attribution_user_frame(record->stack));
	return cause;
}

static void check_exception(const struct triggers *t, const struct trigger *trigger,
			    const struct record *record)
{
	struct clr_event event = clr_decode(record);
	auto_free char *raw = clr_text(event.exception.type);
	auto_free char *type = clr_readable_type(event.exception.type);

	vec_each(pattern, &trigger->patterns) {
		auto_free char *in_any_namespace = xasprintf("*.%s", *pattern);
		if (fnmatch(*pattern, raw, FNM_CASEFOLD) == 0 ||
		    fnmatch(*pattern, type, FNM_CASEFOLD) == 0 ||
		    fnmatch(in_any_namespace, type, FNM_CASEFOLD) == 0) {
			fire(t, cause_of(record), xasprintf("threw %s", type));
			return;
		}
	}
}

static void check_exit(const struct triggers *t, struct trigger *trigger,
		       const struct process *process, const struct record *record)
{
	struct load *load = map_find_id(&trigger->loads, record->pid);

	if (load)
		map_remove(&trigger->loads, load);
	if (trigger->kind == TRIGGER_EXIT && process && process->runtime_version)
		fire(t, cause_of(record), xstrdup("ended"));
}

void triggers_check_record(struct triggers *t, const struct model *model,
			   const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;

	vec_each(trigger, &t->list) {
		if (trigger->kind == TRIGGER_EXCEPTION &&
		    clr_event_of(record->schema) == CLR_EXCEPTION) {
			check_exception(t, trigger, record);
		} else if (trigger->kind == TRIGGER_CPU && builtin == BUILTIN_SAMPLE) {
			struct load *load =
				map_intern_id(&trigger->loads, record->pid, sizeof(*load));
			load->cpu_ns += record_number(record, "PeriodNs");
		} else if (trigger->kind == TRIGGER_EVENT &&
			   event_filter_matches(&trigger->event_filter, record)) {
			auto_free char *label = schema_label(record->schema);
			fire(t, cause_of(record), xasprintf("wrote %s", label));
		} else if (builtin == BUILTIN_PROCESS_EXIT) {
			check_exit(t, trigger, model_find_process(model, record->pid), record);
		}
	}
}

static void check_loads(const struct triggers *t, struct trigger *trigger, uint64_t time)
{
	trigger->bucket_start = trigger->bucket_start ?: time;
	if (time - trigger->bucket_start < MIN(trigger->duration / 2, LONGEST_BUCKET))
		return;
	map_each(struct load, load, &trigger->loads) {
		if (percent(load->cpu_ns, time - trigger->bucket_start) < trigger->percent) {
			map_remove(&trigger->loads, load);
			continue;
		}
		load->since = load->since ?: trigger->bucket_start;
		load->cpu_ns = 0;
		if (load->fired || time < load->since + trigger->duration)
			continue;
		load->fired = true;
		fire(t, (struct cause){ .time = load->since, .pid = map_key_id(load) },
		     xasprintf("used over %g%% of a CPU for %s", trigger->percent,
			       format_time(trigger->duration).text));
	}
	trigger->bucket_start = time;
}

void triggers_advance(struct triggers *t, const struct model *model, uint64_t time)
{
	const struct process *process;
	const struct request *request;
	const struct thread *thread;

	vec_each(trigger, &t->list) {
		if (trigger->kind == TRIGGER_CPU)
			check_loads(t, trigger, time);
	}
	TAILQ_FOREACH(process, &model->live_processes, link) {
		if (process->gc.pause.start)
			check_pause(t, &process->gc.pause, time, false);
		TAILQ_FOREACH(request, &process->requests, link) {
			if (!request->gap)
				check_request(t, request, time, false);
		}
		TAILQ_FOREACH(thread, &process->live_threads, link) {
			if (thread->lock.since)
				check_lock_wait(t,
						&(struct lock_wait){
							.thread = thread,
							.start = thread->lock.since,
							.end = time,
							.stack = stack_of(&thread->lock.stack) },
						false);
		}
	}
}

bool triggers_are_ongoing(const struct triggers *t)
{
	vec_each(trigger, &t->list) {
		if (map_count(&trigger->fired))
			return true;
	}
	return false;
}

char *triggers_totals(const struct triggers *t)
{
	struct buf text = { 0 };

	if (triggers_have(t, TRIGGER_GC_PAUSE))
		interval_totals_put(&text, "GC pauses", &t->pauses);
	if (triggers_have(t, TRIGGER_LOCK_WAIT))
		interval_totals_put(&text, text.len ? " Lock waits" : "Lock waits", &t->lock_waits);
	if (triggers_have(t, TRIGGER_REQUEST))
		interval_totals_put(&text, text.len ? " Requests" : "Requests", &t->requests);
	return buf_string(&text);
}

void triggers_deinit(struct triggers *t)
{
	vec_each(trigger, &t->list) {
		vec_each(pattern, &trigger->patterns)
			free(*pattern);
		vec_free(&trigger->patterns);
		event_filter_deinit(&trigger->event_filter);
		map_clear(&trigger->fired);
		map_clear(&trigger->loads);
	}
	vec_free(&t->list);
	wait_reasons_deinit(&t->reasons);
}
