#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define STALLED_READER_MS 30000
/* O_NONBLOCK makes a FIFO without a reader an error, not a wait. */
#define OPEN_FLAGS (O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

static struct error *failure(const struct output *output, int errnum)
{
	return error_status(error_errno(errnum, "cannot write %s", output->path), STATUS_TRACING);
}

/* Writes through a descriptor that we inherited, so that its position and its mode are respected.
 */
static struct error *open_descriptor(struct output *output, int number, bool binary)
{
	auto_free char *path = xasprintf("/proc/self/fd/%d", number);
	struct stat st;

	/* A descriptor with FD_CLOEXEC is one that dntrace opened for itself. */
	if (fcntl(number, F_GETFD) != 0 || (fcntl(number, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return failure(output, EBADF);
	if (binary && isatty(number))
		return error_with(STATUS_ARGUMENT, "this format is binary, and %s is a terminal",
				  output->path);
	/* Reopen a pipe, so that O_NONBLOCK does not affect others who share it. */
	if (fstat(number, &st) == 0 && S_ISFIFO(st.st_mode))
		output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
	if (output->fd < 0)
		output->fd = fcntl(number, F_DUPFD_CLOEXEC, 0);
	return output->fd < 0 ? failure(output, errno) : NULL;
}

/* Turns an error of output_path.h, or NULL, into one about this output. */
static struct error *path_failure(const struct output *output, struct error *cause)
{
	if (!cause)
		return NULL;
	int errnum = cause->errnum;
	if (!errnum)
		return error_remedy(
			error_status(error_wrap(cause, "refusing to write %s", output->path),
				     STATUS_TRACING),
			"remove it, or choose another path");
	error_free(cause);
	return failure(output, errnum);
}

static struct error *open_existing(struct output *output)
{
	const struct output_place *place = &output->place;
	struct stat st;

	/* This first check keeps us from waking, or waiting for, the reader of a refused FIFO. */
	if (fstatat(place->directory, place->name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		TRY(path_failure(output, output_place_check_file(place, &st)));
	output->fd = openat(place->directory, place->name,
			    OPEN_FLAGS | (place->is_proc_link ? O_APPEND : O_NOFOLLOW));
	if (output->fd < 0 || fstat(output->fd, &st) < 0)
		return failure(output, errno);
	/* A file that another process has open is its log, so we only append to it. */
	output->regular = S_ISREG(st.st_mode) && !place->is_proc_link;
	return path_failure(output, output_place_check_file(place, &st));
}

/* Fails if another dntrace writes the file. A file system without locks is not an error. */
static struct error *lock(struct output *output)
{
	if (fcntl(output->fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0 ||
	    (errno != EAGAIN && errno != EACCES))
		return NULL;
	output->created = false; /* The file is the other process's to remove. */
	return error_with(STATUS_TRACING, "cannot write %s: another process is writing it",
			  output->path);
}

static struct error *open_file(struct output *output, bool binary, bool must_be_new)
{
	struct output_place *place = &output->place;

	TRY(path_failure(output, output_place_find(output->path, !must_be_new, place)));
	int inherited = output_place_descriptor(place);
	if (inherited >= 0)
		return open_descriptor(output, inherited, binary);
	output->fd = openat(place->directory, place->name, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
	output->regular = output->created = output->fd >= 0;
	if (output->fd < 0)
		TRY(errno == EEXIST && !must_be_new ? open_existing(output) :
						      failure(output, errno));
	return output->regular ? lock(output) : NULL;
}

static struct error *close_on_failure(struct output *output, struct error *err)
{
	if (err && !err->remedy)
		error_remedy(err, "choose another path with -o");
	return err ? error_first(err, output_close(output)) : NULL;
}

struct error *output_open(struct output *output, const char *path, bool binary)
{
	bool is_dash = strcmp(path, "-") == 0;

	*output = (struct output){ .path = xstrdup(is_dash ? "standard output" : path), .fd = -1 };
	return close_on_failure(output, is_dash ? open_descriptor(output, STDOUT_FILENO, binary) :
						  open_file(output, binary, false));
}

struct error *output_create(struct output *output, const char *path)
{
	*output = (struct output){ .path = xstrdup(path), .fd = -1 };
	return close_on_failure(output, open_file(output, true, true));
}

bool output_is_standard(const char *path)
{
	auto_place struct output_place place = { 0 };

	if (strcmp(path, "-") == 0)
		return true;
	error_free(output_place_find(path, true, &place));
	return output_place_descriptor(&place) == STDOUT_FILENO;
}

void output_remove(const char *path)
{
	auto_place struct output_place place = { 0 };
	struct error *err = output_place_find(path, false, &place);

	if (!err)
		unlinkat(place.directory, place.name, 0);
	error_free(err);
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
		unlinkat(output->place.directory, output->place.name, 0);
	output_place_deinit(&output->place);
	free(output->path);
	*output = (struct output){ .fd = -1, .size = output->size };
	return err;
}
