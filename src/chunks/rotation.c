#include "chunks/rotation.h"

#include "nettrace/writer.h"

static struct error *open_file(struct series *series, struct sink **ret)
{
	struct rotation *r = container_of(series, struct rotation, series);

	TRY(numbered_open_next(r->files, &r->output));
	numbered_prune(r->files);
	*ret = r->writer = nettrace_writer_new(&r->output, false);
	return NULL;
}

static struct error *close_file(struct series *series)
{
	struct rotation *r = container_of(series, struct rotation, series);

	nettrace_writer_free(r->writer);
	r->writer = NULL;
	r->finished++;
	r->finished_bytes += r->output.size;
	struct error *err = output_close(&r->output);
	r->output.size = 0;
	return err;
}

static bool is_due(struct series *series, uint64_t time)
{
	const struct rotation *r = container_of(series, struct rotation, series);

	return r->duration ? time - series->part.start >= r->duration :
			     series->has_events && nettrace_writer_size(r->writer) >= r->size;
}

void rotation_init(struct rotation *r, struct numbered_files *files, uint64_t size,
		   uint64_t duration, const struct frames *frames)
{
	static const struct series_ops ops = { open_file, close_file, is_due };

	*r = (struct rotation){ .files = files, .size = size, .duration = duration };
	series_init(&r->series, &ops, frames);
}

void rotation_deinit(struct rotation *r)
{
	if (r->writer)
		error_free(close_file(&r->series));
	series_deinit(&r->series);
}
