/* file.h - reading files, and opening the files of a process that we do not trust. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"

/* Appends a whole file to `out`. Returns 0 or an errno, EFBIG if it is longer than `limit`. */
int file_read(const char *path, size_t limit, struct buf *out);
/* Returns the text of a small file, as in /proc, or NULL with errno set. The caller frees it. */
char *file_text(const char *path_format, ...) printf_like(1);
/* Returns the number in a small file, or `otherwise` if the file cannot be read. */
long file_number(const char *path, long otherwise);
/* Reads `len` bytes at `offset`. Returns false unless it could read all of them. */
bool file_read_at(int fd, void *out, size_t len, uint64_t offset);

/*
 * Returns an O_PATH descriptor for `path`, or -1. The path is resolved as if the directory `root`
 * were "/", so no link leads out of it. Unlike a normal open, this cannot touch a device or block
 * on a FIFO.
 */
int file_locate_in_root(int root, const char *path);
/*
 * Reopens the O_PATH descriptor `located` for reading, and fills in `*st`. Returns -1 on failure,
 * or if the file is not a regular one. It always closes `located`.
 */
int file_open_regular(int located, struct stat *st);
