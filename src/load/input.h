/* input.h - run a trace file, or standard input, through the NetTrace reader. */
#pragma once

#include <stdio.h>

#include "load/params.h"
#include "nettrace/reader.h"

struct input {
	const struct load_params *params;
	int fd;
	struct buf start; /* the bytes that input_open() read to find the header */
	struct nettrace_header header;
	uint64_t offset; /* how much of the trace input_read() has read */
	bool rereadable;
	bool has_end_marker; /* set by input_read() if it reached the end marker */
};

/* Opens the trace and reads its header. Call input_close() even if this fails. */
struct error *input_open(struct input *input, const struct load_params *params);
void input_close(struct input *input);
/*
 * Reads the whole trace from its start. `callbacks` may be NULL. Whole blocks are also written to
 * `copy`, unless that is NULL.
 */
struct error *input_read(struct input *input, const struct nettrace_callbacks *callbacks,
			 void *context, FILE *copy);
/* Lets input_read() be called more than once. A pipe is copied to a temporary file for that. */
struct error *input_make_rereadable(struct input *input);
