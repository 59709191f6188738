#include "chunks/rotation.h"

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

static bool is_due(struct chunker *chunker, uint64_t time)
{
	const struct rotation *r = container_of(chunker, struct rotation, chunker);

	return r->duration ? time - chunker->chunk.start >= r->duration :
			     chunker->has_events && nettrace_writer_size(r->writer) >= r->size;
}

void rotation_init(struct rotation *r, struct file_sequence *files, uint64_t size,
		   uint64_t duration, const struct frames *frames)
{
	static const struct chunker_ops ops = { open_file, close_file, is_due };

	*r = (struct rotation){ .files = files, .size = size, .duration = duration };
	chunker_init(&r->chunker, &ops, frames, NULL);
}

void rotation_deinit(struct rotation *r)
{
	if (r->writer)
		error_free(close_file(&r->chunker));
	chunker_deinit(&r->chunker);
}
