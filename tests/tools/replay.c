/*
 * dntrace-replay is dntrace with the recorder replaced by what DNTRACE_REPLAY names. So the verbs
 * collect-linux and agent run on saved input, with no target, no root and no waiting.
 *
 * A directory from dntrace-capture goes through the pipeline. A trace goes straight to the sink,
 * with the calls that tell the sink that time passes.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "journal.h"
#include "load/load.h"
#include "pipeline/pipeline.h"
#include "record/recorder.h"
#include "wrap.h"

#define ADVANCE_INTERVAL (50 * MILLISECOND)
#define PATIENCE (60 * SECOND)

WRAP(recorder_run, real_recorder_run, replay_recorder_run);
WRAP(queue_consumed, real_queue_consumed, replay_queue_consumed);
WRAP(clock_gettime, real_clock_gettime, replay_clock_gettime);
WRAP(open, real_open, replay_open);
WRAP(opendir, real_opendir, replay_opendir);
WRAP(readlink, real_readlink, replay_readlink);
WRAP(fopen, real_fopen, replay_fopen);

static _Thread_local bool is_pipeline;
static uint64_t now; /* the time of the last tick */

static const char *input_path(void)
{
	return getenv("DNTRACE_REPLAY") ?: "capture";
}

void replay_queue_consumed(struct queue *queue, const struct message *message)
{
	is_pipeline = true;
	if (message->type == MESSAGE_TICK)
		now = message->time;
	real_queue_consumed(queue, message);
}

int replay_clock_gettime(clockid_t clock, struct timespec *ret)
{
	/* A negative id names a process's CPU clock, which a capture does not save. */
	if (is_pipeline && clock < 0) {
		errno = EINVAL;
		return -1;
	}
	if (!is_pipeline || clock != CLOCK_MONOTONIC)
		return real_clock_gettime(clock, ret);
	*ret = (struct timespec){ (time_t)(now / SECOND), (long)(now % SECOND) };
	return 0;
}

/* The pipeline sees the saved files in place of this machine's. The caller frees the result. */
static char *redirect(const char *folder, const char *path)
{
	return is_pipeline && journal_covers(path) ?
		       xasprintf("%s/%s%s", input_path(), folder, path) :
		       xstrdup(path);
}

/* Returns a sparse file that has each saved read at its address. */
static int open_memory(const char *saved)
{
	auto_vec struct buf reads = { 0 };
	int fd = memfd_create("memory", MFD_CLOEXEC);

	file_read(saved, 256 * MIB, &reads);
	for (struct cursor c = cursor_over(reads.at, reads.len); cursor_left(&c);) {
		uint64_t address = cursor_u64(&c);
		struct cursor bytes = cursor_split(&c, cursor_u64(&c));
		if (pwrite(fd, bytes.data, bytes.len, (off_t)address) < 0)
			abort();
	}
	return fd;
}

int replay_open(const char *path, int flags, ...)
{
	auto_free char *actual = redirect("files", path);
	va_list args;

	if (is_pipeline && journal_covers(path) && text_ends(path, "/mem"))
		return open_memory(actual);
	va_start(args, flags);
	int fd = real_open(actual, flags, flags & O_CREAT ? va_arg(args, int) : 0);
	va_end(args);
	return fd;
}

DIR *replay_opendir(const char *path)
{
	auto_free char *actual = redirect("listings", path);

	return real_opendir(actual);
}

ssize_t replay_readlink(const char *path, char *out, size_t size)
{
	auto_free char *actual = redirect("files", path);

	return real_readlink(actual, out, size);
}

FILE *replay_fopen(const char *path, const char *mode)
{
	auto_free char *actual = redirect("files", path);

	return real_fopen(actual, mode);
}

static struct error *replay_messages(const struct recorder_params *params, struct cursor messages)
{
	struct journal journal = { .in = messages };
	struct queue queue;
	struct pipeline_params saved = { .queue = &queue,
					 .tables = params->tables,
					 .symbol_directories = params->symbol_directories,
					 .sink = params->sink };

	journal_transfer_params(&journal, &saved);
	now = saved.info.start;
	queue_init(&queue);
	for (struct message *message; (message = journal_read(&journal));)
		queue_push(&queue, message);
	struct pipeline *pipeline = pipeline_new(&saved);
	struct error *err = pipeline_start(pipeline);
	if (journal.in.failed || (!err && !pipeline_await_end(pipeline, PATIENCE)))
		params->abandon(error_new("the replay of %s does not end", input_path()));
	err = err ?: pipeline_result(pipeline);
	pipeline_free(pipeline);
	queue_deinit(&queue);
	map_clear(&journal.sources);
	return err;
}

struct relay {
	struct sink sink;
	struct sink *next;
	uint64_t advanced_to;
};

static struct error *relay_begin(struct sink *sink, const struct trace_info *info)
{
	struct relay *relay = container_of(sink, struct relay, sink);

	relay->advanced_to = info->start;
	return relay->next->begin(relay->next, info);
}

static struct error *relay_record(struct sink *sink, const struct record *record)
{
	struct relay *relay = container_of(sink, struct relay, sink);

	while (relay->next->advance && relay->advanced_to + ADVANCE_INTERVAL <= record->time) {
		relay->advanced_to += ADVANCE_INTERVAL;
		TRY(relay->next->advance(relay->next, relay->advanced_to));
	}
	return relay->next->record(relay->next, record);
}

static struct error *relay_flush(struct sink *sink)
{
	struct sink *next = container_of(sink, struct relay, sink)->next;

	return next->flush ? next->flush(next) : NULL;
}

struct error *replay_recorder_run(const struct recorder_params *params)
{
	struct relay relay = {
		.sink = { .begin = relay_begin, .record = relay_record, .flush = relay_flush },
		.next = params->sink
	};
	auto_free char *path = xasprintf("%s/messages", input_path());
	auto_vec struct buf messages = { 0 };
	bool cut;

	params->started(params->context);
	if (file_read(path, 1024 * MIB, &messages) == 0)
		return replay_messages(params, cursor_over(messages.at, messages.len));
	return load_trace(&(struct load_params){ .path = input_path(),
						 .tables = params->tables,
						 .symbol_directories = params->symbol_directories,
						 .sink = &relay.sink },
			  &cut);
}
