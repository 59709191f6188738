#include "chunks/chunker.h"

#include "analysis/trace_stats.h"
#include "base/clock.h"
#include "trace/builtin_events.h"

#define LONGEST_DELAY SECOND

static struct error *open_part(struct series *s)
{
	s->quality = (struct stack_quality){ 0 };
	s->opening_records = s->due_since = 0;
	s->has_events = false;
	TRY(s->ops->open(s, &s->current));
	TRY(s->current->begin(s->current, &s->part));
	return backdrop_replay(&s->backdrop, s->part.start, s->current, &s->opening_records);
}

static struct error *close_part(struct series *s, uint64_t time, const char *reason)
{
	struct sink *sink = s->current;
	struct record record = stack_quality_record(&s->quality, time, &s->payload);

	TRY(sink->record(sink, &record));
	record = fact_record(FACT_END, time, 0, 0, &s->payload, VALUES(TEXT(reason)));
	TRY(sink->record(sink, &record));
	if (sink->flush)
		TRY(sink->flush(sink));
	s->current = NULL;
	return s->ops->close(s);
}

struct error *series_cut(struct series *s, uint64_t time)
{
	TRY(close_part(s, time, "the next part began"));
	s->part.start = time;
	/* Over weeks, the two clocks drift apart. */
	s->part.start_utc = clock_read(CLOCK_REALTIME) - (clock_now() - time);
	return open_part(s);
}

static struct error *on_advance(struct sink *sink, uint64_t time)
{
	struct series *s = container_of(sink, struct series, sink);

	if (time == s->part.start || !s->ops->is_due(s, time))
		return NULL;
	s->due_since = s->due_since ?: time;
	return !s->backdrop.pauses || time - s->due_since > LONGEST_DELAY ? series_cut(s, time) :
									    NULL;
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct series *s = container_of(sink, struct series, sink);

	if (record->schema->fact == FACT_STACK_QUALITY)
		return NULL;
	if (record->schema->fact == FACT_END) {
		auto_free char *reason = record_text(record, "Reason");
		return close_part(s, record->time, reason);
	}
	if (schema_is_event(record->schema)) {
		TRY(on_advance(sink, record->time));
		s->has_events = true;
	}
	backdrop_add(&s->backdrop, record, record->time == s->start);
	stack_quality_add(&s->quality, s->frames, record->stack);
	return s->current->record(s->current, record);
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct series *s = container_of(sink, struct series, sink);

	s->part = *info;
	s->start = info->start;
	return open_part(s);
}

static struct error *on_flush(struct sink *sink)
{
	struct sink *current = container_of(sink, struct series, sink)->current;
	return current && current->flush ? current->flush(current) : NULL;
}

void series_init(struct series *s, const struct series_ops *ops, const struct frames *frames)
{
	*s = (struct series){ { on_begin, on_record, on_flush, on_advance },
			      ops,
			      .frames = frames };
}

void series_deinit(struct series *s)
{
	backdrop_deinit(&s->backdrop);
	vec_free(&s->payload);
}
