/* concat.h - join consecutive chunks into one trace again. */
#pragma once

#include "base/output.h"

struct chunk {
	int fd; /* the chunk's NetTrace file */
	uint64_t start, end, size;
	size_t checkpoint_records;
};

typedef VEC(struct chunk) chunk_list;

/*
 * Writes `chunks` to `output` as one trace, with a notice `note` that says why it was written. It
 * uses no shared state, so any thread can call it.
 */
struct error *concat_chunks(const chunk_list *chunks, const char *note, struct output *output);
