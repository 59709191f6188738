/*
 * target_file.h - open the files of a target during a recording, without hanging on them.
 *
 * What the kernel has cached is used at once, and the rest goes through file_helper.h. A file that
 * does not answer fails with ETIMEDOUT, and leaves a warning for file_helper_take_warning().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Like file_locate_in_root(). With a `root` of AT_FDCWD, the path is one of our own. */
int target_file_locate(int root, const char *path);
/* Like target_file_locate(), but fails with EAGAIN if the kernel would have to ask a file system.
 */
int target_file_locate_cached(int root, const char *path);
/* Like fstat(), from what the kernel has cached. Returns false unless the file is a regular one. */
bool target_file_is_regular(int located, struct stat *st);
/*
 * Opens the O_PATH descriptor `located` for reading, or returns -1. `name` is for the warning.
 *
 * A file on a network or FUSE file system could hang at any later read, and even on closing, so
 * the result is then a copy in memory. Close it with target_file_close().
 */
int target_file_open(int located, const char *name);
void target_file_close(int *fd);
#define auto_close_target_file __attribute__((cleanup(target_file_close)))

/* Sets the `key` of a `struct file_call` that looks into `path`. */
void target_file_key(int root, const char *path, uint64_t key[2]);
