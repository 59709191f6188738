/* concat.h - join consecutive parts of a series into one trace again. */
#pragma once

#include "base/output.h"

struct part {
	int fd; /* of its NetTrace file */
	uint64_t start, end, size;
	size_t opening_records;
};

typedef VEC(struct part) part_list;

/* `note` says why the trace was written. This shares nothing, so any thread can do it. */
struct error *splice_parts(const part_list *parts, const char *note, struct output *output);
