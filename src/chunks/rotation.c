#include "chunks/rotation.h"

#include "base/text.h"
#include "nettrace/writer.h"

static struct error *open_file(struct chunker *chunker, struct sink **ret)
{
	struct rotation *r = container_of(chunker, struct rotation, chunker);

	TRY(file_sequence_open_next(r->files, &r->output));
	file_sequence_prune(r->files);
	*ret = r->writer = nettrace_writer_new(&r->output, false);
	return NULL;
}

static struct error *close_file(struct chunker *chunker)
{
	struct rotation *r = container_of(chunker, struct rotation, chunker);

	nettrace_writer_free(r->writer);
	r->writer = NULL;
	r->finished++;
	r->finished_bytes += r->output.size;
	struct error *err = output_close(&r->output);
	r->output.size = 0;
	return err;
}

static void warn_of_larger_files(struct rotation *r, uint64_t limit)
{
	auto_free char *text = xasprintf(
		"Files will have about %s, not %s, because each begins with %s that describe the "
		"processes and their threads.",
		format_size(limit).text, format_size(r->size).text,
		format_size(r->chunker.checkpoint_size).text);

	r->warn(text);
	r->has_warned = true;
}

static bool is_due(struct chunker *chunker, uint64_t time)
{
	struct rotation *r = container_of(chunker, struct rotation, chunker);

	if (r->duration)
		return time - chunker->chunk.start >= r->duration;
	uint64_t limit = chunker_size_limit(chunker, r->size);
	if (limit > r->size && !r->has_warned)
		warn_of_larger_files(r, limit);
	return chunker->has_events && nettrace_writer_size(r->writer) >= limit;
}

void rotation_init(struct rotation *r, struct file_sequence *files, uint64_t size,
		   uint64_t duration, const struct frames *frames, void (*warn)(const char *text))
{
	static const struct chunker_ops ops = { open_file, close_file, is_due };

	*r = (struct rotation){ .files = files, .size = size, .duration = duration, .warn = warn };
	chunker_init(&r->chunker, &ops, frames, NULL);
	r->chunker.measure = nettrace_writer_size;
}

void rotation_deinit(struct rotation *r)
{
	if (r->writer)
		error_free(close_file(&r->chunker));
	chunker_deinit(&r->chunker);
}
