#include "analysis/triggers.h"

#include <fnmatch.h>

#include "analysis/trace_stats.h"
#include "analysis/wait_reason.h"
#include "base/clock.h"
#include "base/text.h"
#include "clr/method_name.h"
#include "clr/schemas.h"

#define MAX_WATCHED 100000
#define LONGEST_BUCKET SECOND
#define SHORTEST_CPU_TIME (200 * MILLISECOND)
#define FORMS                                                                                  \
	"the triggers are gc-pause=TIME, lock-wait=TIME, exception[=TYPE], cpu=PERCENT:TIME, " \
	"event=PROVIDER/EVENT[:FIELD=VALUE,...] and exit"

/* A stretch of time that may grow long enough: a wait, a pause, or a high load. */
struct stretch {
	uint64_t since;
	uint32_t pid, tid;
	const struct function *place;
	uint64_t cpu_ns; /* in the present bucket */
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

static struct error *parse_value(struct trigger *trigger, const char *value)
{
	switch (trigger->kind) {
	case TRIGGER_GC_PAUSE:
	case TRIGGER_LOCK_WAIT:
		return duration_parse(value, &trigger->duration);
	case TRIGGER_EXCEPTION:
		trigger->pattern = xstrdup(*value ? value : "*");
		return NULL;
	case TRIGGER_CPU:
		return parse_cpu(trigger, value);
	case TRIGGER_EVENT:
		return event_filter_parse(&trigger->event_filter, value);
	default:
		return *value ? error_with(STATUS_ARGUMENT, "it takes no value") : NULL;
	}
}

struct error *triggers_add(struct triggers *t, const char *text)
{
	static const char *const names[TRIGGER_KINDS] = { "gc-pause", "lock-wait", "exception",
							  "cpu",      "event",	   "exit" };
	size_t len = strcspn(text, "=>:");

	for (enum trigger_kind kind = 0; kind < TRIGGER_KINDS; kind++) {
		if (len != strlen(names[kind]) || strncasecmp(text, names[kind], len) != 0)
			continue;
		vec_push(&t->list, (struct trigger){ .kind = kind });
		struct error *err =
			parse_value(vec_last(&t->list), text + len + (text[len] != '\0'));
		return err ? error_wrap(err, "cannot use the trigger '%s'", text) : NULL;
	}
	return error_remedy(error_with(STATUS_ARGUMENT, "there is no trigger '%s'", text), FORMS);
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

/* Takes over `what`. */
static void fire(const struct triggers *t, uint64_t time, char *what, const struct stretch *where)
{
	auto_free char *label = where->place ? function_label(where->place) : NULL;
	auto_free char *thread = where->tid ? xasprintf("thread %u of ", where->tid) : NULL;
	auto_free char *why = xasprintf("%sprocess %u %s%s%s", thread ?: "", where->pid, what,
					label ? " in " : "", label ?: "");

	free(what);
	t->fire(t->context, time, why);
}

static struct stretch stretch_at(const struct record *record)
{
	return (struct stretch){ record_true_time(record), record->pid, record->tid,
				 .place = record->stack.depth ?
						  stack_function(record->stack,
								 stack_own_code(record->stack)) :
						  NULL };
}

static void check_stretch(const struct triggers *t, const struct trigger *trigger,
			  struct stretch *s, uint64_t time)
{
	struct label length = format_time(trigger->duration);

	if (s->fired || !s->since || time < s->since + trigger->duration)
		return;
	s->fired = true;
	fire(t, s->since,
	     trigger->kind == TRIGGER_LOCK_WAIT ?
		     xasprintf("waited over %s for a lock", length.text) :
	     trigger->kind == TRIGGER_GC_PAUSE ?
		     xasprintf("stopped all threads over %s for a GC", length.text) :
		     xasprintf("used over %g%% of a CPU for %s", trigger->percent, length.text),
	     s);
}

static void follow_stretch(const struct triggers *t, struct trigger *trigger,
			   const struct record *record, bool begins, bool ends)
{
	if (!begins && !ends)
		return;
	/* A pause is ended by any thread. */
	uint64_t key = trigger->kind == TRIGGER_LOCK_WAIT ? record->tid : record->pid;
	struct stretch *s = map_find_id(&trigger->watched, key);
	if (s && ends) {
		check_stretch(t, trigger, s, record_true_time(record));
		map_remove(&trigger->watched, s);
	} else if (begins && (!s || trigger->kind == TRIGGER_LOCK_WAIT) &&
		   map_count(&trigger->watched) < MAX_WATCHED) {
		*(struct stretch *)map_intern_id(&trigger->watched, key, sizeof(*s)) =
			stretch_at(record);
	}
}

static void see_exception(const struct triggers *t, const struct trigger *trigger,
			  const struct record *record)
{
	auto_free char *raw = record_text(record, "ExceptionType");
	auto_free char *type = clr_type_name(raw);
	auto_free char *in_any_namespace = xasprintf("*.%s", trigger->pattern);
	struct stretch where = stretch_at(record);

	if (fnmatch(trigger->pattern, raw, FNM_CASEFOLD) == 0 ||
	    fnmatch(trigger->pattern, type, FNM_CASEFOLD) == 0 ||
	    fnmatch(in_any_namespace, type, FNM_CASEFOLD) == 0)
		fire(t, record->time, xasprintf("threw %s", type), &where);
}

static void see(struct triggers *t, struct trigger *trigger, const struct record *record)
{
	enum clr_event id = clr_event_of(record->schema);
	enum builtin_event builtin = record->schema->builtin;

	if (trigger->kind == TRIGGER_GC_PAUSE) {
		follow_stretch(t, trigger, record,
			       id == CLR_GC_SUSPEND_BEGIN &&
				       clr_suspends_for_gc(record_number(record, "Reason")),
			       id == CLR_GC_RESTART_BEGIN);
	} else if (trigger->kind == TRIGGER_LOCK_WAIT) {
		follow_stretch(t, trigger, record, id == CLR_CONTENTION_START,
			       id == CLR_CONTENTION_STOP || builtin == BUILTIN_THREAD_EXIT);
	} else if (trigger->kind == TRIGGER_EXCEPTION && id == CLR_EXCEPTION) {
		see_exception(t, trigger, record);
	} else if (trigger->kind == TRIGGER_CPU && builtin == BUILTIN_SAMPLE) {
		struct stretch *s = map_intern_id(&trigger->watched, record->pid, sizeof(*s));
		s->pid = record->pid;
		s->cpu_ns += record_number(record, "PeriodNs");
	} else if (trigger->kind == TRIGGER_EVENT &&
		   event_filter_matches(&trigger->event_filter, record)) {
		auto_free char *label = schema_label(record->schema);
		struct stretch where = stretch_at(record);
		fire(t, record->time, xasprintf("wrote %s", label), &where);
	} else if (trigger->kind == TRIGGER_EXIT && builtin == BUILTIN_PROCESS_EXIT &&
		   map_find_id(&t->runtimes, record->pid)) {
		fire(t, record->time, xstrdup("ended"), &(struct stretch){ .pid = record->pid });
	}
}

/* The end of a wait may be among what was lost, and then its length is unknown. */
static void forget_stretches(struct trigger *trigger, const struct record *record)
{
	auto_free char *source = record_text(record, "Source");
	bool is_loss = record->schema->builtin == BUILTIN_LOST;

	if (is_loss && (trigger->kind == TRIGGER_CPU || !strstr(source, " events")))
		return;
	map_each(struct stretch, s, &trigger->watched) {
		if (is_loss || s->pid == record->pid)
			map_remove(&trigger->watched, s);
	}
}

void triggers_see(struct triggers *t, const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;

	vec_each(trigger, &t->list) {
		see(t, trigger, record);
		if (builtin == BUILTIN_PROCESS_EXIT || builtin == BUILTIN_LOST)
			forget_stretches(trigger, record);
	}
	if (builtin == BUILTIN_RUNTIME || builtin == BUILTIN_PROCESS_EXIT) {
		void *entry = map_intern_id(&t->runtimes, record->pid, 0);
		if (builtin == BUILTIN_PROCESS_EXIT)
			map_remove(&t->runtimes, entry);
	}
}

static void weigh_loads(struct trigger *trigger, uint64_t time)
{
	map_each(struct stretch, s, &trigger->watched) {
		if (percent(s->cpu_ns, time - trigger->bucket_start) < trigger->percent) {
			map_remove(&trigger->watched, s);
			continue;
		}
		s->since = s->since ?: trigger->bucket_start;
		s->cpu_ns = 0;
	}
	trigger->bucket_start = time;
}

void triggers_advance(struct triggers *t, uint64_t time)
{
	vec_each(trigger, &t->list) {
		trigger->bucket_start = trigger->bucket_start ?: time;
		if (trigger->kind == TRIGGER_CPU) {
			if (time - trigger->bucket_start <
			    MIN(trigger->duration / 2, LONGEST_BUCKET))
				continue;
			weigh_loads(trigger, time);
		}
		map_each(struct stretch, s, &trigger->watched)
			check_stretch(t, trigger, s, time);
	}
}

bool triggers_are_ongoing(const struct triggers *t)
{
	vec_each(trigger, &t->list) {
		map_each(const struct stretch, s, &trigger->watched) {
			if (s->fired && trigger->kind != TRIGGER_CPU)
				return true;
		}
	}
	return false;
}

void triggers_deinit(struct triggers *t)
{
	vec_each(trigger, &t->list) {
		free(trigger->pattern);
		event_filter_deinit(&trigger->event_filter);
		map_clear(&trigger->watched);
	}
	vec_free(&t->list);
	map_clear(&t->runtimes);
}
