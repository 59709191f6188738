/*
 * reader.h - parse NetTrace versions 4 to 6 from bytes as they arrive, from a file or a socket.
 *
 * Events come out in the order of the stream, with their stacks as raw addresses.
 */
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
	const struct frame **frames;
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

struct nettrace_reader *nettrace_reader_new(struct schemas *schemas,
					    const struct nettrace_callbacks *callbacks,
					    void *context);
void nettrace_reader_free(struct nettrace_reader *reader);
/* Parses all the blocks that are now complete. Do not call it again after an error. */
struct error *nettrace_reader_feed(struct nettrace_reader *reader, const void *data, size_t len);
/* The length of the stream up to the end of its last whole block, or of its end marker. */
uint64_t nettrace_reader_offset(const struct nettrace_reader *reader);
/* Whether the end marker was seen. */
bool nettrace_reader_ended(const struct nettrace_reader *reader);
