/* input.h - run a trace file, or standard input, through the NetTrace reader. */
#pragma once

#include <stdio.h>

#include "load/params.h"
#include "nettrace/reader.h"

struct input {
	const struct load_params *params;
	int fd;
	struct buf start; /* what was read to find the header */
	struct nettrace_header header;
	bool rereadable;
	bool whole; /* whether the last reading met the end marker */
};

/* Reads as far as the header. Call input_close() even if this fails. */
struct error *input_open(struct input *input, const struct load_params *params);
void input_close(struct input *input);
/*
 * Reads from the start. `callbacks` may be NULL. Whole blocks also go to `copy`, unless that is
 * NULL.
 */
struct error *input_read(struct input *input, const struct nettrace_callbacks *callbacks,
			 void *context, FILE *copy);
/* Allows input_read() more than once. For a pipe, that takes a temporary file. */
struct error *input_make_rereadable(struct input *input);
