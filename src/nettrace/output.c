#include "nettrace/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#define END_MARKER_SIZE 4
#define STALLED_PIPE_MS 30000

static struct error *failure(const struct output *output, int errnum)
{
	return error_status(error_errno(errnum, "cannot write %s", output->path), STATUS_TRACING);
}

struct error *output_open(struct output *output, const char *path)
{
	/* O_NONBLOCK makes a FIFO without a reader an error, not a wait. */
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	struct stat st;

	if (strcmp(path, "-") == 0) {
		if (isatty(STDOUT_FILENO))
			return error_with(STATUS_ARGUMENT,
					  "a trace is binary, and standard output is a terminal");
		*output = (struct output){ .path = xstrdup("standard output"),
					   .fd = dup(STDOUT_FILENO) };
		return NULL;
	}
	*output = (struct output){ .path = xstrdup(path), .fd = open(path, flags | O_EXCL, 0600) };
	output->created = output->fd >= 0;
	if (output->fd < 0 && errno == EEXIST)
		output->fd = open(path, flags, 0600);
	if (output->fd < 0 || fstat(output->fd, &st) < 0) {
		struct error *err =
			error_remedy(failure(output, errno), "choose another path with -o");
		return error_first(err, output_close(output));
	}
	output->regular = S_ISREG(st.st_mode);
	return NULL;
}

static struct error *write_all(struct output *output, const uint8_t *data, size_t len,
			       uint64_t offset)
{
	while (len) {
		ssize_t n = output->regular ? pwrite(output->fd, data, len, (off_t)offset) :
					      write(output->fd, data, len);
		if (n < 0 && errno == EAGAIN) {
			if (!poll(&(struct pollfd){ output->fd, POLLOUT, 0 }, 1, STALLED_PIPE_MS))
				return failure(output, ETIMEDOUT);
		} else if (n < 0 && errno != EINTR) {
			return failure(output, errno);
		} else if (n > 0) {
			data += n;
			offset += n;
			len -= n;
		}
	}
	return NULL;
}

static struct error *append_to_file(struct output *output, struct buf *blocks)
{
	if (!output->size) {
		/* Traces hold secrets. Some file systems have no modes, so this may fail. */
		fchmod(output->fd, 0600);
		if (ftruncate(output->fd, 0) < 0)
			return failure(output, errno);
	}
	buf_u32(blocks, 0);
	TRY(write_all(output, blocks->at + END_MARKER_SIZE, blocks->len - END_MARKER_SIZE,
		      output->size + END_MARKER_SIZE));
	return write_all(output, blocks->at, END_MARKER_SIZE, output->size);
}

struct error *output_write(struct output *output, struct buf *blocks)
{
	size_t len = blocks->len;

	if (!len)
		return NULL;
	struct error *err = output->regular ? append_to_file(output, blocks) :
					      write_all(output, blocks->at, len, 0);
	blocks->len = 0;
	if (!err)
		output->size += len;
	return err;
}

struct error *output_close(struct output *output)
{
	struct error *err = NULL;

	if (!output->regular && output->size)
		err = write_all(output, (const uint8_t[END_MARKER_SIZE]){ 0 }, END_MARKER_SIZE, 0);
	if (output->fd >= 0 && close(take_fd(&output->fd)) < 0)
		err = error_first(err, failure(output, errno));
	if (output->created && !output->size)
		unlink(output->path);
	free(output->path);
	output->path = NULL;
	return err;
}
