#include "pipeline/exception_estimates.h"

#include "base/clock.h"
#include "clr/counter_events.h"
#include "clr/events.h"

#define MAX_KINDS 256
/* After this long, the exceptions that are known count a quarter as much as new ones. */
#define AGING_TIME (500 * MILLISECOND)
/* Without CPU samples, the last rate is taken to go on for this long at most. */
#define LONGEST_TAIL (500 * MILLISECOND)
#define ENOUGH_SAMPLES 10

struct exception_kind {
	double weight;
	double owed; /* the fraction of an exception that earlier records have left over */
	uint32_t tid, depth;
	char *type, *message;
};

static void forget_kind(struct exception_estimates *e, struct exception_kind *kind)
{
	free(kind->type);
	free(kind->message);
	map_remove(&e->kinds, kind);
}

static void age(struct exception_estimates *e, uint64_t time)
{
	e->aged_at = time;
	map_each(struct exception_kind, kind, &e->kinds) {
		if ((kind->weight /= 4) < 0.1)
			forget_kind(e, kind);
	}
}

void exception_estimates_set_step(struct exception_estimates *e, enum thinning_step step)
{
	if (e->step == THINNING_NONE)
		e->reported_at = 0;
	e->step = step;
	e->had_gap |= step == THINNING_LEFT_OUT;
}

void exception_estimates_note(struct exception_estimates *e, const struct record *record)
{
	e->cpu_samples += record->schema->builtin == BUILTIN_SAMPLE;
	if (!e->step || clr_event_of(record->schema) != CLR_EXCEPTION)
		return;

	struct clr_event event = clr_decode(record);

	e->recorded++;
	if (record->time - e->aged_at > AGING_TIME)
		age(e, record->time);
	e->key.len = 0;
	buf_bytes(&e->key, record->stack.frames,
		  record->stack.depth * sizeof(*record->stack.frames));
	buf_bytes(&e->key, event.exception.type.data, event.exception.type.len);
	buf_u8(&e->key, 0);

	struct exception_kind *kind =
		map_count(&e->kinds) < MAX_KINDS ?
			map_intern(&e->kinds, e->key.at, e->key.len, sizeof(*kind), NULL) :
			map_find(&e->kinds, e->key.at, e->key.len);

	if (kind && !kind->type)
		*kind = (struct exception_kind){ .tid = record->tid,
						 .depth = record->stack.depth,
						 .type = clr_text(event.exception.type),
						 .message = clr_text(event.exception.message) };
	if (kind) {
		kind->weight++;
		kind->tid = record->tid;
	}
}

/* Ends a period in which `thrown` exceptions were thrown. */
static void settle(struct exception_estimates *e, double thrown, const struct record *at,
		   estimate_handler *handler, void *context)
{
	double missing = e->had_gap ? thrown - (double)e->recorded - e->surplus : 0, total = 0;

	e->surplus = MAX(-missing, 0);
	map_each(struct exception_kind, kind, &e->kinds)
		total += kind->weight;
	map_each(struct exception_kind, kind, &e->kinds) {
		kind->owed += MAX(missing, 0) * kind->weight / total;

		uint64_t count = (uint64_t)(kind->owed + 0.5);
		struct record record = builtin_record(
			BUILTIN_ESTIMATED_EXCEPTIONS, at->time, at->pid, kind->tid, &e->payload,
			VALUES(NUMBER(count), TEXT(kind->type), TEXT(kind->message)));

		kind->owed -= (double)count;
		record.stack = (struct stack){ map_key(kind), kind->depth };
		if (count)
			handler(context, &record);
	}
	if (!map_count(&e->kinds) && missing >= 1) {
		struct record record = builtin_record(
			BUILTIN_ESTIMATED_EXCEPTIONS, at->time, at->pid, 0, &e->payload,
			VALUES(NUMBER((uint64_t)missing), TEXT(""), TEXT("")));

		handler(context, &record);
	}
}

void exception_estimates_count(struct exception_estimates *e, const struct record *record,
			       estimate_handler *handler, void *context)
{
	__attribute__((cleanup(counter_event_deinit))) struct counter_event event = { 0 };

	if (strcmp(record->schema->name, "EventCounters") != 0)
		return;
	counter_event_decode(record, &event);
	if (strcmp(event.name, "exception-count") != 0 ||
	    !(event.increment >= 0 && event.increment < 0x1p32))
		return;
	if (e->reported_at) {
		settle(e, event.increment, record, handler, context);
		e->per_ns = event.increment / (double)MAX(record->time - e->reported_at, 1);
		e->per_sample = e->cpu_samples >= ENOUGH_SAMPLES ?
					event.increment / (double)e->cpu_samples :
					0;
	}
	e->reported_at = record->time;
	e->recorded = e->cpu_samples = 0;
	e->had_gap = e->step == THINNING_LEFT_OUT;
}

/* A process that is exiting takes no CPU time, so its samples tell best how long it went on. */
void exception_estimates_finish(struct exception_estimates *e, uint32_t pid, uint64_t time,
				estimate_handler *handler, void *context)
{
	double by_time = e->per_ns * (double)MIN(time - MIN(time, e->reported_at), LONGEST_TAIL);

	if (e->reported_at)
		settle(e,
		       e->per_sample > 0 ? MIN(e->per_sample * (double)e->cpu_samples, by_time) :
					   by_time,
		       &(struct record){ .time = time, .pid = pid }, handler, context);
	e->reported_at = 0;
}

void exception_estimates_deinit(struct exception_estimates *e)
{
	map_each(struct exception_kind, kind, &e->kinds)
		forget_kind(e, kind);
	map_clear(&e->kinds);
	vec_free(&e->key);
	vec_free(&e->payload);
}
