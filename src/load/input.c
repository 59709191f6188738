#include "load/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define READ_SIZE MIB
#define HEADER_READ_SIZE 64
/* The limit for the names of functions, which grows with the file. */
#define MAX_NAME_BYTES (110 * MIB)

static struct error *in_context(const struct input *input, struct error *err)
{
	const char *path = input->params->path;

	/* Only the sink's output fails with this status. */
	if (!err || err->status == STATUS_TRACING)
		return err;
	return error_wrap(err, "cannot read %s", strcmp(path, "-") == 0 ? "standard input" : path);
}

/* Appends up to `most` bytes to `out`. Sets `*count` to their number, which is 0 at the end. */
static struct error *read_more(const struct input *input, struct buf *out, size_t most,
			       size_t *count)
{
	ssize_t n = read(input->fd, buf_extend(out, most), most);

	*count = MAX(n, 0);
	out->len -= most - *count;
	return n < 0 ? error_status(error_errno(errno, "reading failed"), STATUS_ARGUMENT) : NULL;
}

static struct error *keep_header(void *context, const struct nettrace_header *header)
{
	((struct input *)context)->header = *header;
	return NULL;
}

static struct error *skip_event(void *context, struct nettrace_event *event)
{
	return NULL;
}

static struct error *find_header(struct input *input, struct nettrace_reader *reader)
{
	for (size_t n; !input->header.version;) {
		TRY(read_more(input, &input->start, HEADER_READ_SIZE, &n));
		if (!n || nettrace_reader_ended(reader))
			return error_with(STATUS_ARGUMENT, "%s",
					  input->start.len ? "it ends within its header" :
							     "it is empty");
		TRY(nettrace_reader_feed(reader, input->start.at + input->start.len - n, n));
	}
	return NULL;
}

struct error *input_open(struct input *input, const struct load_params *params)
{
	static const struct nettrace_callbacks callbacks = { .header = keep_header,
							     .event = skip_event };

	*input = (struct input){ .params = params,
				 .fd = strcmp(params->path, "-") == 0 ?
					       dup(STDIN_FILENO) :
					       open(params->path, O_RDONLY | O_CLOEXEC) };
	/* The table may hold another trace already, as for a diff. */
	params->tables->frames.limit = params->tables->frames.bytes + MAX_NAME_BYTES;
	if (input->fd < 0)
		return error_status(error_errno(errno, "cannot open %s", params->path),
				    STATUS_ARGUMENT);
	struct nettrace_reader *reader =
		nettrace_reader_new(&params->tables->schemas, &callbacks, input);
	struct error *err = find_header(input, reader);
	nettrace_reader_free(reader);
	return in_context(input, err);
}

void input_close(struct input *input)
{
	close_if_open(&input->fd);
	vec_free(&input->start);
}

struct error *input_make_rereadable(struct input *input)
{
	auto_vec struct buf chunk = { 0 };

	input->rereadable = true;
	if (lseek(input->fd, 0, SEEK_CUR) >= 0)
		return NULL;
	auto_free char *path = xasprintf("%s/dntrace-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	auto_close int copy = mkostemp(path, O_CLOEXEC);
	if (copy >= 0)
		unlink(path);
	for (size_t n = 1; n; chunk.len = 0) {
		TRY(in_context(input, read_more(input, &chunk, READ_SIZE, &n)));
		if (copy < 0 || write(copy, chunk.at, n) != (ssize_t)n)
			return error_new("cannot copy the piped trace to the temporary file %s, "
					 "which is needed to read it twice",
					 path);
	}
	close(input->fd);
	input->fd = take_fd(&copy);
	lseek(input->fd, 0, SEEK_SET);
	return NULL;
}

static struct error *feed(struct input *input, struct nettrace_reader *reader, FILE *copy)
{
	/* With `copy`, this keeps the bytes after the last whole block until they can be copied. */
	auto_vec struct buf bytes = { 0 };
	struct frames *frames = &input->params->tables->frames;
	struct stat st = { 0 };
	uint64_t copied = 0;

	fstat(input->fd, &st);
	buf_bytes(&bytes, input->start.at, input->start.len);
	input->offset = 0;
	for (size_t n = bytes.len; n && !nettrace_reader_ended(reader);) {
		input->offset += n;
		frames->limit =
			MAX(frames->limit, nettrace_grown_limit(MAX_NAME_BYTES, input->offset));
		TRY(nettrace_reader_feed(reader, bytes.at + bytes.len - n, n));
		size_t whole = nettrace_reader_offset(reader) - copied;
		if (copy)
			fwrite(bytes.at, 1, whole, copy);
		copied += whole;
		buf_consume(&bytes, copy ? whole : bytes.len);
		if (input->params->progress)
			input->params->progress(input->offset, st.st_size);
		if (!nettrace_reader_ended(reader))
			TRY(read_more(input, &bytes, READ_SIZE, &n));
	}
	return NULL;
}

struct error *input_read(struct input *input, const struct nettrace_callbacks *callbacks,
			 void *context, FILE *copy)
{
	static const struct nettrace_callbacks nothing = { .event = skip_event };
	struct nettrace_reader *reader = nettrace_reader_new(&input->params->tables->schemas,
							     callbacks ?: &nothing, context);
	off_t position = lseek(input->fd, 0, SEEK_CUR);
	struct error *err = feed(input, reader, copy);

	input->has_end_marker = nettrace_reader_ended(reader);
	nettrace_reader_free(reader);
	if (input->rereadable)
		lseek(input->fd, position, SEEK_SET);
	return in_context(input, err);
}
