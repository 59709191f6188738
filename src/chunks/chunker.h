/*
 * chunker.h - cut the record stream into parts that each stand alone.
 *
 * Every event goes into exactly one part. Each part opens with the backdrop and has an ending of
 * its own. A cut waits for a moment without a GC pause, which would count in neither part.
 */
#pragma once

#include "chunks/checkpoint.h"

struct chunker;

struct chunker_ops {
	struct error *(*open)(struct chunker *chunker, struct sink **ret);
	/* The part has had its ending, and has been flushed. */
	struct error *(*close)(struct chunker *chunker);
	/* Whether the part that began at `series->part.start` should end at `time`. */
	bool (*is_due)(struct chunker *chunker, uint64_t time);
};

/* Embed it in the consumer's own struct. */
struct chunker {
	struct sink sink;
	const struct chunker_ops *ops;
	const struct frames *frames;
	struct checkpoint checkpoint;
	struct sink *current; /* NULL after the last part */
	uint64_t start;	      /* of the recording */
	struct trace_info chunk;
	size_t opening_records; /* how many the part's backdrop took */
	bool has_events;
	uint64_t due_since;
	struct stack_quality quality;
	struct buf payload;
};

void chunker_init(struct chunker *chunker, const struct chunker_ops *ops,
		  const struct frames *frames);
/* Ends the part now, and begins the next. */
struct error *chunker_cut(struct chunker *chunker, uint64_t time);
void chunker_deinit(struct chunker *chunker);
