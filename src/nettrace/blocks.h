/* blocks.h - shared by reader.c (the framing) and blocks.c (what is inside the frames). */
#pragma once

#include "nettrace/callbacks.h"
#include "nettrace/format.h"

struct nettrace_reader {
	struct schemas *schemas;
	const struct nettrace_callbacks *callbacks;
	void *context;

	struct buf pending; /* the start of an incomplete block */
	uint64_t offset;    /* where the next block starts in the stream */
	bool has_trace_block, ended;
	struct nettrace_header header;
	uint64_t ticks_per_second;
	uint32_t pointer_size, default_pid;
	struct buf widened; /* the present payload, if its pointers had to be widened */

	struct map metadata;  /* id to `const struct schema *` */
	struct map threads;   /* index to `struct thread_row` */
	struct map sequences; /* capture thread to its last `uint32_t` sequence number */
	/* `stacks` and `labels` are cleared at each sequence point. */
	struct map stacks; /* id to `struct nettrace_stack`, with its arrays behind it */
	struct map labels; /* id to `struct label_list` */
	size_t table_bytes;
};

/*
 * Reads the body of one block, and sets `c->failed` if it is malformed. Returns an error if a
 * callback fails, a limit is exceeded or the encoding is not supported.
 */
struct error *nettrace_read_block(struct nettrace_reader *reader, enum block_kind kind,
				  struct cursor *c);
