/* concat.h - join consecutive parts of a series into one trace again. */
#pragma once

#include "base/output.h"

struct chunk {
	int fd; /* of its NetTrace file */
	uint64_t start, end, size;
	size_t opening_records;
};

typedef VEC(struct chunk) chunk_list;

/* `note` says why the trace was written. This shares nothing, so any thread can do it. */
struct error *concat_chunks(const chunk_list *chunks, const char *note, struct output *output);
