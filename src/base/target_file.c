#include "base/target_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_helper.h"

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20 /* Linux 5.12 */
#endif
#define PATIENCE (3 * SECOND)
/* The patience while another call is stuck, so that several hangs do not add up to much. */
#define SHORT_PATIENCE SECOND
#define COPY_STEP MIB
/* Once the copies would take more than this, a file is read in place. */
#define COPIES_LIMIT (512 * MIB)

static atomic_size_t copied_bytes;

static bool stat_cached(int fd, struct stat *st)
{
	struct statx x;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &x) < 0)
		return fstat(fd, st) == 0;
	*st = (struct stat){ .st_dev = makedev(x.stx_dev_major, x.stx_dev_minor),
			     .st_ino = x.stx_ino,
			     .st_mode = x.stx_mode,
			     .st_size = (off_t)x.stx_size,
			     .st_mtim = { x.stx_mtime.tv_sec, x.stx_mtime.tv_nsec },
			     .st_ctim = { x.stx_ctime.tv_sec, x.stx_ctime.tv_nsec } };
	return true;
}

bool target_file_is_regular(int located, struct stat *st)
{
	return located >= 0 && stat_cached(located, st) && S_ISREG(st->st_mode);
}

int target_file_locate_cached(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_CACHED |
			   (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS)
	};
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	if (fd < 0 && (errno == ENOSYS || errno == EINVAL || errno == EPERM))
		errno = EAGAIN;
	return fd;
}

/*
 * The key is the last directory on the path that the kernel has cached, which all the paths that
 * hang below it share. Before Linux 5.12, it is made of the root and the path's first name.
 */
void target_file_key(int root, const char *path, uint64_t key[2])
{
	auto_free char *prefix = xstrdup(path);
	struct stat st = { 0 };

	for (char *end = prefix + strlen(prefix); end && end > prefix; end = strrchr(prefix, '/')) {
		*end = '\0';
		auto_close int fd = target_file_locate_cached(root, prefix);
		if (fd >= 0 && stat_cached(fd, &st)) {
			key[0] = st.st_dev;
			key[1] = st.st_ino;
			return;
		}
	}
	stat_cached(root, &st);
	key[0] = st.st_dev;
	key[1] = st.st_ino ^ crc32(0, (const Bytef *)prefix, strlen(prefix)) << 32;
}

static int64_t call_about(struct file_call *call, const char *name, fd_list *out)
{
	auto_free char *warning =
		xasprintf("%s does not answer, so dntrace goes on without it. Frames that need it, "
			  "or another file that hangs with it, have no names, and their stacks may "
			  "be cut. Check that file system.",
			  name);

	call->warning = warning;
	call->patience = file_helper_stuck_count() ? SHORT_PATIENCE : PATIENCE;
	int64_t result = file_helper_call(call, out);
	call->warning = NULL;
	if (result < 0)
		errno = (int)-result;
	return result;
}

static int64_t give(int fd, fd_list *out)
{
	if (fd < 0)
		return -errno;
	vec_push(out, fd);
	return 0;
}

static int call_for_descriptor(struct file_call *call, const char *name)
{
	auto_close_all fd_list out = { 0 };

	return call_about(call, name, &out) < 0 || !out.len ? -1 : take_fd(out.at);
}

static int64_t locate_in_root(const int *fds, const void *path, fd_list *out)
{
	return give(file_locate_in_root(fds[0], path), out);
}

static int64_t locate_own(const int *fds, const void *path, fd_list *out)
{
	return give(open(path, O_PATH | O_CLOEXEC), out);
}

int target_file_locate(int root, const char *path)
{
	int fd = target_file_locate_cached(root, path);

	if (fd >= 0 || errno != EAGAIN || root == -1 || strlen(path) >= PATH_MAX)
		return fd;
	struct file_call call = { .function = root == AT_FDCWD ? locate_own : locate_in_root,
				  .fds = { root },
				  .fd_count = root != AT_FDCWD,
				  .argument = path,
				  .size = strlen(path) + 1 };
	target_file_key(root, path, call.key);
	return call_for_descriptor(&call, path);
}

/* Returns 1 if another machine or a process serves the file system, and otherwise 0. */
static int64_t is_served(const int *fds, const void *argument, fd_list *out)
{
	static const uint32_t types[] = {
		0x65735546 /* FUSE */,	 0x6969 /* NFS */,	0xff534d42 /* CIFS */,
		0xfe534d42 /* SMB2 */,	 0x00c36400 /* Ceph */, 0x6b414653 /* AFS */,
		0x0bd00bd0 /* Lustre */, 0x01021997 /* 9P */,
	};
	struct statfs fs;

	if (fstatfs(fds[0], &fs) < 0)
		return 1;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if ((uint32_t)fs.f_type == types[i])
			return 1;
	}
	return 0;
}

static int reopen(int located, struct stat *st)
{
	return file_open_regular(fcntl(located, F_DUPFD_CLOEXEC, 0), st);
}

/* Opens the file, and tries whether it can be read. */
static int64_t open_in_place(const int *fds, const void *argument, fd_list *out)
{
	struct stat st;
	auto_close int fd = reopen(fds[0], &st);
	char byte;

	return fd < 0 || read(fd, &byte, 1) < 0 || lseek(fd, 0, SEEK_SET) < 0 ?
		       -EIO :
		       give(take_fd(&fd), out);
}

/* Copies COPY_STEP bytes at an offset from `fds[0]` to `fds[1]`. Returns how many there were. */
static int64_t copy_step(const int *fds, const void *offset, fd_list *out)
{
	auto_free uint8_t *bytes = xmalloc(COPY_STEP);
	off_t at = *(const off_t *)offset;
	struct stat st;
	auto_close int fd = reopen(fds[0], &st);
	ssize_t len = fd < 0 ? -1 : pread(fd, bytes, COPY_STEP, at);

	return len < 0 || pwrite(fds[1], bytes, len, at) != len ? -EIO : len;
}

static int copy_to_memory(struct file_call *call, const char *name, off_t size)
{
	auto_close int copy = memfd_create("dntrace-copy", MFD_CLOEXEC);
	off_t done = 0;

	if (copy < 0)
		return -1;
	struct file_call step = { .function = copy_step,
				  .fds = { call->fds[0], copy },
				  .fd_count = 2,
				  .argument = &done,
				  .size = sizeof(done),
				  .key = { call->key[0], call->key[1] } };
	for (int64_t len = 1; len && done < size; done += len) {
		len = call_about(&step, name, NULL);
		if (len < 0)
			return -1;
	}
	copied_bytes += done;
	return take_fd(&copy);
}

int target_file_open(int located, const char *name)
{
	struct stat st;

	if (!target_file_is_regular(located, &st))
		return -1;
	struct file_call call = {
		.function = is_served, .fds = { located }, .fd_count = 1, .key = { st.st_dev }
	};
	int64_t served = call_about(&call, name, NULL);
	if (served < 0)
		return -1;
	if (served && copied_bytes + st.st_size <= COPIES_LIMIT)
		return copy_to_memory(&call, name, st.st_size);
	/* On a local file system, a file that hangs says nothing about the others. */
	call.key[1] = served ? 0 : st.st_ino;
	call.function = open_in_place;
	return call_for_descriptor(&call, name);
}

void target_file_close(int *fd)
{
	struct stat st;

	/* Only a copy is open for writing. */
	if (*fd >= 0 && (fcntl(*fd, F_GETFL) & O_ACCMODE) == O_RDWR && fstat(*fd, &st) == 0)
		copied_bytes -= st.st_size;
	close_if_open(fd);
}
