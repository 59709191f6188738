/*
 * dntrace-capture is dntrace, but it also saves the pipeline's input in the directory that
 * DNTRACE_CAPTURE names. journal.h says what is saved.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "journal.h"
#include "pipeline/pipeline.h"
#include "wrap.h"

#define MOST_DESCRIPTORS 4096

WRAP(pipeline_new, real_pipeline_new, capture_pipeline_new);
WRAP(queue_consumed, real_queue_consumed, capture_queue_consumed);
WRAP(open, real_open, capture_open);
WRAP(opendir, real_opendir, capture_opendir);
WRAP(pread, real_pread, capture_pread);

static struct journal journal = { .is_writing = true };
static _Thread_local bool is_pipeline;
/* For each descriptor that was opened as /proc/PID/mem: that path, and the file's identity. */
static struct {
	char path[32];
	ino_t inode;
} memories[MOST_DESCRIPTORS];

static char *saved_path(const char *folder, const char *path)
{
	return xasprintf("%s/%s%s", getenv("DNTRACE_CAPTURE") ?: "capture", folder, path);
}

static bool is_saved(const char *folder, const char *path)
{
	auto_free char *saved = saved_path(folder, path);

	return access(saved, F_OK) == 0;
}

/* Appends to the file, and makes the directories above it. */
static void save(const char *folder, const char *path, const struct buf *bytes)
{
	auto_free char *saved = saved_path(folder, path);

	for (char *slash = saved; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(saved, 0700);
	}
	auto_close int fd = real_open(saved, O_WRONLY | O_CREAT | O_APPEND, 0600);
	if (fd < 0 || (bytes->len && write(fd, bytes->at, bytes->len) != (ssize_t)bytes->len))
		abort();
}

struct pipeline *capture_pipeline_new(const struct pipeline_params *params)
{
	struct pipeline_params copy = *params;

	journal_transfer_params(&journal, &copy);
	copy.may_use_bpf = false; /* A replay can only have the names of /proc/kallsyms. */
	return real_pipeline_new(&copy);
}

void capture_queue_consumed(struct queue *queue, const struct message *message)
{
	is_pipeline = true;
	journal_write(&journal, message);
	if (message->type == MESSAGE_FINISH) {
		save("messages", "", &journal.out);
		vec_free(&journal.out);
	}
	real_queue_consumed(queue, message);
}

int capture_open(const char *path, int flags, ...)
{
	va_list args;
	struct stat st;

	va_start(args, flags);
	int fd = real_open(path, flags, flags & O_CREAT ? va_arg(args, int) : 0);
	va_end(args);
	if (fd < 0 || !is_pipeline || flags & O_PATH || !journal_covers(path))
		return fd;
	if (text_ends(path, "/mem") && fd < MOST_DESCRIPTORS && fstat(fd, &st) == 0) {
		snprintf(memories[fd].path, sizeof(memories[fd].path), "%s", path);
		memories[fd].inode = st.st_ino;
	} else if (!is_saved("files", path)) {
		auto_vec struct buf text = { 0 };
		is_pipeline = false;
		if (file_read(path, 64 * MIB, &text) == 0)
			save("files", path, &text);
		is_pipeline = true;
	}
	return fd;
}

DIR *capture_opendir(const char *path)
{
	DIR *dir = real_opendir(path);

	if (!dir || !is_pipeline || !text_ends(path, "/task") || is_saved("listings", path))
		return dir;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		auto_free char *below = xasprintf("%s/%s", path, entry->d_name);
		if (*entry->d_name != '.')
			save("listings", below, &(struct buf){ 0 });
	}
	rewinddir(dir);
	return dir;
}

ssize_t capture_pread(int fd, void *out, size_t len, off_t offset)
{
	ssize_t n = real_pread(fd, out, len, offset);
	auto_vec struct buf entry = { 0 };
	struct stat st;

	if (n <= 0 || fd >= MOST_DESCRIPTORS || !memories[fd].inode || fstat(fd, &st) < 0 ||
	    st.st_ino != memories[fd].inode)
		return n;
	buf_u64(&entry, offset);
	buf_u64(&entry, n);
	buf_bytes(&entry, out, n);
	save("files", memories[fd].path, &entry);
	return n;
}
