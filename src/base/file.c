#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/text.h"

int file_read(const char *path, size_t limit, struct buf *out)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	size_t start = out->len;

	if (fd < 0)
		return errno;
	for (;;) {
		vec_reserve(out, out->len + 4 * KIB);
		ssize_t n = read(fd, out->at + out->len, out->cap - out->len);
		if (n == 0)
			return 0;
		if (n < 0 && errno != EINTR)
			return errno;
		out->len += MAX(n, 0);
		if (out->len - start > limit)
			return EFBIG;
	}
}

char *file_text(const char *path_format, ...)
{
	auto_vec struct buf path = { 0 };
	struct buf text = { 0 };
	va_list args;

	va_start(args, path_format);
	buf_vprintf(&path, path_format, args);
	va_end(args);
	int errnum = file_read(buf_string(&path), 64 * MIB, &text);
	if (!errnum)
		return buf_string(&text);
	vec_free(&text);
	errno = errnum;
	return NULL;
}

long file_number(const char *path, long otherwise)
{
	auto_free char *text = file_text("%s", path);
	return text ? strtol(text, NULL, 10) : otherwise;
}

bool file_read_at(int fd, void *out, size_t len, uint64_t offset)
{
	while (len) {
		ssize_t n = pread(fd, out, len, (off_t)offset);
		if (n <= 0)
			return false;
		out = (char *)out + n;
		offset += n;
		len -= n;
	}
	return true;
}

/*
 * Stands in for openat2() before Linux 5.6. It opens one component at a time, and follows no link.
 */
static int locate_without_links(int root, const char *path)
{
	auto_free char *names = xstrdup(path);
	auto_close int at = fcntl(root, F_DUPFD_CLOEXEC, 0);

	for (char *rest = names, *name; at >= 0 && (name = strsep(&rest, "/"));) {
		if (strcmp(name, "..") == 0) {
			errno = EXDEV;
			return -1;
		}
		int next = openat(at, *name ? name : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);
		close(at);
		at = next;
	}
	return take_fd(&at);
}

int file_locate_in_root(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		return locate_without_links(root, path);
	return fd;
}

int file_open_regular(int located, struct stat *st)
{
	auto_close int owned = located;
	char path[32];

	if (owned < 0 || fstat(owned, st) < 0 || !S_ISREG(st->st_mode))
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", owned);
	/* O_NONBLOCK: do not wait for the holder of a lease. */
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}
