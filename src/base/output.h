/*
 * output.h - a file, a pipe or standard output to write a result to.
 *
 * A file that is there keeps its contents until the first write, so a command that fails early
 * loses nothing. A reader that takes nothing for half a minute counts as gone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

struct output {
	char *path;
	int fd;
	bool regular; /* it can be written at any offset */
	bool created, emptied;
	bool patient; /* wait for a reader without limit, as for a pager */
	uint64_t size;
	FILE *stream;
	struct error *failure; /* of the stream */
};

/*
 * Checks that `path` can be written. "-" is standard output, which `binary` refuses on a terminal.
 */
struct error *output_open(struct output *output, const char *path, bool binary);
/* A regular file that has no name and lies in memory. */
struct error *output_open_memory(struct output *output);
/* Where the output is not regular, `offset` is ignored. This does not change `size`. */
struct error *output_write_at(struct output *output, const void *data, size_t len, uint64_t offset);
/* A stream that appends. Its first error is kept in `failure`, and returned on closing. */
FILE *output_stream(struct output *output);
/* Removes the file if we created it and wrote nothing. */
struct error *output_close(struct output *output);
