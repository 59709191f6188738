#include "chunks/flight_recorder.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/text.h"
#include "chunks/chunker.h"
#include "chunks/concat.h"
#include "nettrace/writer.h"

#define MEMORY_LIMIT (128 * MIB)
#define CHUNKS_IN_WINDOW 10
#define SHORTEST_CHUNK (500 * MILLISECOND)
#define LARGEST_CHUNK (MEMORY_LIMIT / 16)
/* A trace goes on for this long after its trigger. */
#define POST_TRIGGER_TIME (2 * SECOND)
/* A trace may wait this long for its wait or pause to end, so that it shows what ended it. */
#define MAX_POST_TRIGGER_TIME (10 * SECOND)

struct dump {
	chunk_list chunks;
	char *note;
};

struct flight_recorder {
	struct sink sink;
	struct flight_recorder_config config;
	struct chunker chunker;
	struct output output;
	struct sink *writer;
	chunk_list chunks;
	uint64_t bytes, now, last_exit;
	uint64_t evicted_until; /* The end of the last chunk that was dropped for lack of memory. */
	_Atomic uint64_t requested_at;
	const char *_Atomic request_cause;

	/* The reason and the times of the pending trace. `why` is NULL if none is pending. */
	char *why;
	uint64_t from, fired_at, due_at;
	uint64_t ignore_triggers_until, ignored_since_last;

	pthread_t thread;
	bool has_thread;
	atomic_bool writing;
	struct dump dump;
	struct flight_recorder_totals totals;
};

static void close_chunks(chunk_list *chunks)
{
	vec_each(chunk, chunks)
		close_if_open(&chunk->fd);
	vec_free(chunks);
}

static void *write_dump(void *context)
{
	struct flight_recorder *f = context;
	struct file_sequence *files = f->config.files;
	struct output output;
	struct error *err = file_sequence_open_next(files, &output);

	if (!err) {
		err = concat_chunks(&f->dump.chunks, f->dump.note, &output);
		err = error_first(err, output_close(&output));
	}
	if (!err)
		file_sequence_prune(files);
	auto_free char *problem = error_text(err);
	auto_free char *text =
		err ? xasprintf("A trace is missing or incomplete: %s. %s", problem, f->dump.note) :
		      xasprintf("Wrote %s (%s). %s", files->path, format_size(output.size).text,
				f->dump.note);
	(err ? f->config.warn : f->config.info)(text);
	++*(err ? &f->totals.failed : &f->totals.written);
	error_free(err);
	close_chunks(&f->dump.chunks);
	free(f->dump.note);
	f->writing = false;
	return NULL;
}

static void join_writer(struct flight_recorder *f)
{
	if (f->has_thread)
		pthread_join(f->thread, NULL);
	f->has_thread = false;
}

static void start_dump(struct flight_recorder *f)
{
	struct buf note = { 0 };

	join_writer(f);
	vec_each(chunk, &f->chunks) {
		if (chunk->end < f->from)
			continue;
		vec_push(&f->dump.chunks, *chunk);
		vec_last(&f->dump.chunks)->fd = fcntl(chunk->fd, F_DUPFD_CLOEXEC, 0);
	}
	uint64_t start = f->dump.chunks.len ? f->dump.chunks.at->start : f->now;
	buf_printf(&note, "At %s into this trace, %s.",
		   format_time(f->fired_at - MIN(f->fired_at, start)).text, f->why);
	if (f->evicted_until > f->from)
		buf_printf(&note, " The trace starts late, because older events did not fit in %s.",
			   format_size(MEMORY_LIMIT).text);
	if (f->ignored_since_last)
		buf_printf(&note, " %s earlier triggers came too soon after a trace.",
			   format_count(f->ignored_since_last).text);
	f->dump.note = buf_string(&note);
	f->ignored_since_last = 0;
	free(f->why);
	f->why = NULL;
	f->writing = true;
	f->has_thread = pthread_create(&f->thread, NULL, write_dump, f) == 0;
	if (!f->has_thread)
		write_dump(f);
}

/* Schedules a trace around `time`, unless one is pending, which will cover this moment too. */
static void schedule_dump(struct flight_recorder *f, uint64_t time, const char *why)
{
	if (f->why)
		return;
	f->why = xstrdup(why);
	f->fired_at = time;
	f->from = time - MIN(time, f->config.window);
	f->due_at = MAX(f->now, time) + POST_TRIGGER_TIME;
}

static void on_trigger(void *context, uint64_t time, const char *why)
{
	struct flight_recorder *f = context;

	if (f->why)
		return;
	if (f->now < f->ignore_triggers_until) {
		f->totals.ignored++;
		f->ignored_since_last++;
		return;
	}
	f->ignore_triggers_until = f->now + f->config.trigger_interval;
	schedule_dump(f, time, why);
}

static struct error *open_chunk(struct chunker *chunker, struct sink **ret)
{
	struct flight_recorder *f = container_of(chunker, struct flight_recorder, chunker);

	TRY(output_open_memory(&f->output));
	*ret = f->writer = nettrace_writer_new(&f->output, false);
	return NULL;
}

static struct error *close_chunk(struct chunker *chunker)
{
	struct flight_recorder *f = container_of(chunker, struct flight_recorder, chunker);
	/* Keep more than the window, because a trigger dates from the start of its wait. */
	uint64_t retention = f->config.window + triggers_longest(f->config.triggers);
	uint64_t horizon = f->why ? f->from : f->now - MIN(f->now, retention);
	size_t dropped = 0;

	vec_push(&f->chunks, (struct chunk){ .fd = take_fd(&f->output.fd),
					     .start = chunker->chunk.start,
					     .end = f->now,
					     .size = f->output.size,
					     .checkpoint_records = chunker->checkpoint_records });
	f->bytes += f->output.size;
	for (struct chunk *chunk = f->chunks.at;
	     dropped + 1 < f->chunks.len &&
	     (chunk->end < horizon || f->bytes > MEMORY_LIMIT - LARGEST_CHUNK);
	     chunk++, dropped++) {
		if (chunk->end >= horizon)
			f->evicted_until = chunk->end;
		f->bytes -= chunk->size;
		close_if_open(&chunk->fd);
	}
	f->chunks.len -= dropped;
	memmove(f->chunks.at, f->chunks.at + dropped, f->chunks.len * sizeof(*f->chunks.at));
	nettrace_writer_free(f->writer);
	f->writer = NULL;
	return output_close(&f->output);
}

static bool is_due(struct chunker *chunker, uint64_t time)
{
	const struct flight_recorder *f = container_of(chunker, struct flight_recorder, chunker);

	return time - chunker->chunk.start >=
		       MAX(f->config.window / CHUNKS_IN_WINDOW, SHORTEST_CHUNK) ||
	       nettrace_writer_size(f->writer) >= chunker_size_limit(chunker, LARGEST_CHUNK);
}

static void take_request(struct flight_recorder *f)
{
	uint64_t time = atomic_exchange(&f->requested_at, 0);

	if (!time)
		return;
	schedule_dump(f, time, f->request_cause);
	f->due_at = MAX(f->due_at, time);
}

static struct error *on_advance(struct sink *sink, uint64_t time)
{
	struct flight_recorder *f = container_of(sink, struct flight_recorder, sink);

	f->now = time;
	take_request(f);
	triggers_advance(f->config.triggers, &f->chunker.model, time);
	if (f->why && triggers_are_ongoing(f->config.triggers) &&
	    time < f->fired_at + triggers_longest(f->config.triggers) + MAX_POST_TRIGGER_TIME)
		f->due_at = MAX(f->due_at, time + POST_TRIGGER_TIME / 2);
	if (!f->why || time < f->due_at || f->writing)
		return f->chunker.sink.advance(&f->chunker.sink, time);
	TRY(chunker_cut(&f->chunker, time));
	start_dump(f);
	return NULL;
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct flight_recorder *f = container_of(sink, struct flight_recorder, sink);
	enum builtin_event builtin = record->schema->builtin;

	f->now = record->time;
	f->last_exit = builtin == BUILTIN_PROCESS_EXIT ? record->time : f->last_exit;
	triggers_check_record(f->config.triggers, &f->chunker.model, record);
	/* No later trace could show the target's exit, so the trigger interval does not apply. */
	if (builtin == BUILTIN_END && f->config.ends_with_target && f->last_exit &&
	    f->now - f->last_exit < POST_TRIGGER_TIME &&
	    triggers_have(f->config.triggers, TRIGGER_EXIT))
		schedule_dump(f, f->last_exit, "the process ended");
	if (builtin == BUILTIN_END)
		take_request(f);
	return f->chunker.sink.record(&f->chunker.sink, record);
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct flight_recorder *f = container_of(sink, struct flight_recorder, sink);
	return f->chunker.sink.begin(&f->chunker.sink, info);
}

struct sink *flight_recorder_new(const struct flight_recorder_config *config)
{
	static const struct chunker_ops ops = { open_chunk, close_chunk, is_due };
	struct flight_recorder *f = xcalloc(1, sizeof(*f));

	f->sink = (struct sink){ .begin = on_begin, .record = on_record, .advance = on_advance };
	f->config = *config;
	config->triggers->fire = on_trigger;
	config->triggers->context = f;
	struct model_listener listener = triggers_listener(config->triggers);
	chunker_init(&f->chunker, &ops, config->frames, &listener);
	f->chunker.measure = nettrace_writer_size;
	return &f->sink;
}

void flight_recorder_request(struct sink *sink, const char *why)
{
	struct flight_recorder *f = container_of(sink, struct flight_recorder, sink);

	f->request_cause = why;
	f->requested_at = clock_now();
}

uint64_t flight_recorder_size(const struct sink *sink)
{
	const struct flight_recorder *f = container_of(sink, struct flight_recorder, sink);
	return f->bytes + (f->writer ? nettrace_writer_size(f->writer) : 0);
}

struct flight_recorder_totals flight_recorder_finish(struct sink *sink)
{
	struct flight_recorder *f = container_of(sink, struct flight_recorder, sink);

	if (f->why && f->chunks.len)
		start_dump(f);
	join_writer(f);
	return f->totals;
}

void flight_recorder_free(struct sink *sink)
{
	struct flight_recorder *f = container_of(sink, struct flight_recorder, sink);

	if (f->writer)
		error_free(close_chunk(&f->chunker));
	close_chunks(&f->chunks);
	chunker_deinit(&f->chunker);
	free(f->why);
	free(f);
}
