/* file.h - reading files, and opening the files of a process that we do not trust. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"

/* Appends a whole file to `out`. Returns 0 or an errno, EFBIG if it is longer than `limit`. */
int file_read(const char *path, size_t limit, struct buf *out);
/* The text of a small file, as in /proc, or NULL with errno set. The caller frees it. */
char *file_text(const char *path_format, ...) printf_like(1);
/* The number that a small file holds, or `otherwise`. */
long file_number(const char *path, long otherwise);
/* True if all `len` bytes were there. */
bool file_read_at(int fd, void *out, size_t len, uint64_t offset);

/*
 * An O_PATH descriptor for `path`, looked up as if the directory `root` were "/", so that no link
 * leads out of it. Such a descriptor touches no device and blocks on no FIFO. -1 on failure.
 */
int file_locate_in_root(int root, const char *path);
/* Closes the O_PATH descriptor `located`, and opens its file for reading if that is regular. */
int file_open_regular(int located, struct stat *st);
