#include "chunks/chunker.h"

#include "analysis/trace_stats.h"
#include "base/clock.h"
#include "trace/builtin_events.h"

#define LONGEST_DELAY SECOND

static struct error *open_chunk(struct chunker *s)
{
	s->quality = (struct stack_quality){ 0 };
	s->opening_records = s->due_since = 0;
	s->has_events = false;
	TRY(s->ops->open(s, &s->current));
	TRY(s->current->begin(s->current, &s->chunk));
	return checkpoint_write(&s->checkpoint, &s->model, s->chunk.start, s->current,
				&s->opening_records);
}

static struct error *close_chunk(struct chunker *s, uint64_t time, const char *reason)
{
	struct sink *sink = s->current;
	struct record record = stack_quality_record(&s->quality, time, &s->payload);

	TRY(sink->record(sink, &record));
	record = builtin_record(BUILTIN_END, time, 0, 0, &s->payload, VALUES(TEXT(reason)));
	TRY(sink->record(sink, &record));
	if (sink->flush)
		TRY(sink->flush(sink));
	s->current = NULL;
	return s->ops->close(s);
}

struct error *chunker_cut(struct chunker *s, uint64_t time)
{
	TRY(close_chunk(s, time, "the next part began"));
	s->chunk.start = time;
	/* Over weeks, the two clocks drift apart. */
	s->chunk.start_utc = clock_read(CLOCK_REALTIME) - (clock_now() - time);
	return open_chunk(s);
}

static struct error *on_advance(struct sink *sink, uint64_t time)
{
	struct chunker *s = container_of(sink, struct chunker, sink);

	if (time == s->chunk.start || !s->ops->is_due(s, time))
		return NULL;
	s->due_since = s->due_since ?: time;
	return !model_is_paused(&s->model) || time - s->due_since > LONGEST_DELAY ?
		       chunker_cut(s, time) :
		       NULL;
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct chunker *s = container_of(sink, struct chunker, sink);

	if (record->schema->builtin == BUILTIN_STACK_QUALITY)
		return NULL;
	if (record->schema->builtin == BUILTIN_END) {
		auto_free char *reason = record_text(record, "Reason");
		model_finish(&s->model, record->time);
		return close_chunk(s, record->time, reason);
	}
	if (schema_is_event(record->schema)) {
		TRY(on_advance(sink, record->time));
		s->has_events = true;
	}
	model_add(&s->model, record);
	checkpoint_add(&s->checkpoint, &s->model, record);
	stack_quality_add(&s->quality, s->frames, record->stack);
	return s->current->record(s->current, record);
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct chunker *s = container_of(sink, struct chunker, sink);

	s->chunk = *info;
	model_begin(&s->model, info->start);
	return open_chunk(s);
}

static struct error *on_flush(struct sink *sink)
{
	struct sink *current = container_of(sink, struct chunker, sink)->current;
	return current && current->flush ? current->flush(current) : NULL;
}

void chunker_init(struct chunker *s, const struct chunker_ops *ops, const struct frames *frames,
		  const struct model_listener *listener)
{
	*s = (struct chunker){ { on_begin, on_record, on_flush, on_advance },
			       ops,
			       .frames = frames };
	model_init(&s->model, listener, false);
}

void chunker_deinit(struct chunker *s)
{
	checkpoint_deinit(&s->checkpoint);
	model_deinit(&s->model);
	vec_free(&s->payload);
}
