/*
 * output.h - a file, a pipe or standard output to write a result to.
 *
 * An existing file keeps its contents until the first write, so a command that fails early loses
 * nothing. A write fails if the reader accepts nothing for 30 s. output_path.h says which paths
 * are refused.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/output_path.h"

struct output {
	char *path;
	struct output_place place;
	int fd;
	bool regular; /* It is a regular file, so it can be written at any offset. */
	bool created, truncated;
	/* The caller sets this to wait for the reader without limit, as for a pager. */
	bool patient;
	uint64_t size;
	FILE *stream;
	struct error *failure; /* the first error in writing to `stream` */
};

/*
 * Opens `path` for writing, without truncating it yet. "-" is standard output, which is refused if
 * `binary` is set and it is a terminal. A name for a descriptor, such as /dev/stdout, is treated in
 * the same way. A FIFO without a reader gives ENXIO.
 */
struct error *output_open(struct output *output, const char *path, bool binary);
/* Creates a file. If anything has that name already, the error's errno is EEXIST. */
struct error *output_create(struct output *output, const char *path);
/* Whether `path` is "-" or another name for standard output. */
bool output_is_standard(const char *path);
/* Removes a file, unless its path is one that would be refused. */
void output_remove(const char *path);
/* Opens an anonymous regular file in memory. */
struct error *output_open_memory(struct output *output);
/* Writes at `offset`, which is ignored unless the output is regular. It does not update `size`. */
struct error *output_write_at(struct output *output, const void *data, size_t len, uint64_t offset);
/* Returns a stream that appends. Its first error is kept in `failure` for output_close(). */
FILE *output_stream(struct output *output);
/* Closes the output. It removes the file if it is new and `size` is still 0. */
struct error *output_close(struct output *output);
