/* callbacks.h - what the NetTrace reader hands to its user. */
#pragma once

#include "trace/record.h"

struct nettrace_header {
	struct trace_info info;
	unsigned version;
	unsigned dntrace_format; /* 0 if another program wrote the stream */
};

struct nettrace_stack {
	const uint64_t *addresses; /* leaf first */
	uint32_t depth;
	/* `depth` slots, NULL at first, where the consumer may keep the frames it has looked up. */
	const struct location **frames;
};

struct nettrace_event {
	struct record record; /* without a stack */
	struct nettrace_stack stack;
	bool sorted; /* no later event in the stream is earlier than this one */
};

/* `header` and `lost` may be NULL. An error from a callback ends the reading. */
struct nettrace_callbacks {
	struct error *(*header)(void *context, const struct nettrace_header *header);
	struct error *(*event)(void *context, struct nettrace_event *event);
	/* The writer dropped `count` events at about `time`. */
	void (*lost)(void *context, uint64_t time, uint64_t count);
};

/*
 * Returns the limit of a table once `offset` bytes of a trace have been read. It grows with the
 * file, so that a small file cannot take much memory, and a long recording still opens.
 */
static inline size_t nettrace_grown_limit(size_t limit, uint64_t offset)
{
	return limit * MIN(MAX(offset / MIB, 10), 80) / 10;
}
