#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define STALLED_READER_MS 30000

static struct error *failure(const struct output *output, int errnum)
{
	return error_status(error_errno(errnum, "cannot write %s", output->path), STATUS_TRACING);
}

static struct error *open_standard_output(struct output *output, bool binary)
{
	struct stat st;
	int fd = -1;

	if (binary && isatty(STDOUT_FILENO))
		return error_with(STATUS_ARGUMENT,
				  "this format is binary, and standard output is a terminal");
	/* Reopen a pipe, so that O_NONBLOCK does not affect others who share it. */
	if (fstat(STDOUT_FILENO, &st) == 0 && S_ISFIFO(st.st_mode))
		fd = open("/proc/self/fd/1", O_WRONLY | O_CLOEXEC | O_NONBLOCK);
	*output = (struct output){ .path = xstrdup("standard output"),
				   .fd = fd >= 0 ? fd : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) };
	return NULL;
}

struct error *output_open(struct output *output, const char *path, bool binary)
{
	/* O_NONBLOCK makes a FIFO without a reader an error, not a wait. */
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	struct stat st;

	if (strcmp(path, "-") == 0)
		return open_standard_output(output, binary);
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

struct error *output_open_memory(struct output *output)
{
	int fd = memfd_create("dntrace", MFD_CLOEXEC);

	*output = (struct output){ .fd = -1 };
	if (fd < 0)
		return error_errno(errno, "cannot create a file in memory");
	*output = (struct output){ .path = xstrdup("to memory"), .fd = fd, .regular = true };
	return NULL;
}

struct error *output_write_at(struct output *output, const void *data, size_t len, uint64_t offset)
{
	if (output->regular && !output->truncated) {
		/*
		 * Output can reveal a process's secrets. Ignore failure: some file systems have no
		 * modes.
		 */
		fchmod(output->fd, 0600);
		if (ftruncate(output->fd, 0) < 0)
			return failure(output, errno);
		output->truncated = true;
	}
	while (len) {
		ssize_t n = output->regular ? pwrite(output->fd, data, len, (off_t)offset) :
					      write(output->fd, data, len);
		if (n < 0 && errno == EAGAIN) {
			if (!poll(&(struct pollfd){ output->fd, POLLOUT, 0 }, 1,
				  output->patient ? -1 : STALLED_READER_MS))
				return failure(output, ETIMEDOUT);
		} else if (n < 0 && errno != EINTR) {
			return failure(output, errno);
		} else if (n > 0) {
			data = (const char *)data + n;
			offset += n;
			len -= n;
		}
	}
	return NULL;
}

static ssize_t append(void *context, const char *data, size_t len)
{
	struct output *output = context;

	output->failure = output->failure ?: output_write_at(output, data, len, output->size);
	if (output->failure)
		return 0;
	output->size += len;
	return (ssize_t)len;
}

FILE *output_stream(struct output *output)
{
	if (!output->stream)
		output->stream =
			fopencookie(output, "w", (cookie_io_functions_t){ .write = append });
	return output->stream;
}

struct error *output_close(struct output *output)
{
	if (output->stream)
		fclose(output->stream);
	struct error *err = output->failure;
	if (output->fd >= 0 && close(take_fd(&output->fd)) < 0)
		err = error_first(err, failure(output, errno));
	if (output->created && !output->size)
		unlink(output->path);
	free(output->path);
	*output = (struct output){ .fd = -1, .size = output->size };
	return err;
}
