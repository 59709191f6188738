/*
 * output.h - a trace file that is valid at every moment, whenever its writer is killed.
 *
 * New blocks and a new end marker go in behind the old marker, which is overwritten last.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

struct output {
	char *path;
	int fd;
	bool regular; /* else a pipe or a device, which gets its end marker only when closed */
	bool created;
	uint64_t size; /* without the end marker */
};

/* Checks that `path` can be written. A file that is there keeps its contents until the first write.
 */
struct error *output_open(struct output *output, const char *path);
/* Appends whole blocks, and empties `blocks`. */
struct error *output_write(struct output *output, struct buf *blocks);
/* Removes the file if we created it and wrote nothing. */
struct error *output_close(struct output *output);
