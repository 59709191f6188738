#include "chunks/chunker.h"

#include "analysis/trace_stats.h"
#include "base/clock.h"
#include "trace/builtin_events.h"

#define MAX_CUT_DELAY SECOND

static struct error *open_chunk(struct chunker *chunker)
{
	chunker->quality = (struct stack_quality){ 0 };
	chunker->checkpoint_records = chunker->due_since = 0;
	chunker->has_events = false;
	TRY(chunker->ops->open(chunker, &chunker->current));
	TRY(chunker->current->begin(chunker->current, &chunker->chunk));
	TRY(checkpoint_write(&chunker->checkpoint, &chunker->model, chunker->chunk.start,
			     chunker->current, &chunker->checkpoint_records));
	chunker->checkpoint_size = 0;
	if (!chunker->measure || !chunker->checkpoint_records)
		return NULL;
	/* A writer's size is only an estimate until it is flushed. */
	TRY(chunker->current->flush(chunker->current));
	chunker->checkpoint_size = chunker->measure(chunker->current);
	return NULL;
}

uint64_t chunker_size_limit(const struct chunker *chunker, uint64_t wanted)
{
	return MAX(wanted, 2 * chunker->checkpoint_size);
}

static struct error *close_chunk(struct chunker *chunker, uint64_t time, const char *reason)
{
	struct sink *sink = chunker->current;
	struct record record = stack_quality_record(&chunker->quality, time, &chunker->payload);

	TRY(sink->record(sink, &record));
	record = builtin_record(BUILTIN_END, time, 0, 0, &chunker->payload, VALUES(TEXT(reason)));
	TRY(sink->record(sink, &record));
	if (sink->flush)
		TRY(sink->flush(sink));
	chunker->current = NULL;
	return chunker->ops->close(chunker);
}

struct error *chunker_cut(struct chunker *chunker, uint64_t time)
{
	TRY(close_chunk(chunker, time, "the next chunk began"));
	chunker->chunk.start = time;
	/* Read the wall clock anew, because over weeks it drifts from the monotonic one. */
	chunker->chunk.start_utc = clock_read(CLOCK_REALTIME) - (clock_now() - time);
	return open_chunk(chunker);
}

static struct error *on_advance(struct sink *sink, uint64_t time)
{
	struct chunker *chunker = container_of(sink, struct chunker, sink);

	if (time == chunker->chunk.start || !chunker->ops->is_due(chunker, time))
		return NULL;
	chunker->due_since = chunker->due_since ?: time;
	return !model_is_paused(&chunker->model) || time - chunker->due_since > MAX_CUT_DELAY ?
		       chunker_cut(chunker, time) :
		       NULL;
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct chunker *chunker = container_of(sink, struct chunker, sink);

	if (record->schema->builtin == BUILTIN_STACK_QUALITY)
		return NULL;
	if (record->schema->builtin == BUILTIN_END) {
		auto_free char *reason = record_text(record, "Reason");
		model_finish(&chunker->model, record->time);
		return close_chunk(chunker, record->time, reason);
	}
	if (schema_is_event(record->schema)) {
		TRY(on_advance(sink, record->time));
		chunker->has_events = true;
	}
	model_add(&chunker->model, record);
	checkpoint_add(&chunker->checkpoint, &chunker->model, record);
	stack_quality_add(&chunker->quality, chunker->frames, record->stack);
	return chunker->current->record(chunker->current, record);
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct chunker *chunker = container_of(sink, struct chunker, sink);

	chunker->chunk = *info;
	model_begin(&chunker->model, info->start);
	return open_chunk(chunker);
}

static struct error *on_flush(struct sink *sink)
{
	struct sink *current = container_of(sink, struct chunker, sink)->current;
	return current && current->flush ? current->flush(current) : NULL;
}

void chunker_init(struct chunker *chunker, const struct chunker_ops *ops,
		  const struct frames *frames, const struct model_listener *listener)
{
	*chunker = (struct chunker){ .sink = { .begin = on_begin,
					       .record = on_record,
					       .flush = on_flush,
					       .advance = on_advance },
				     .ops = ops,
				     .frames = frames };
	model_init(&chunker->model, listener, false);
}

void chunker_deinit(struct chunker *chunker)
{
	checkpoint_deinit(&chunker->checkpoint);
	model_deinit(&chunker->model);
	vec_free(&chunker->payload);
}
