/*
 * chunker.h - cut the record stream into chunks that each stand alone.
 *
 * Every event goes into exactly one chunk. A chunk opens with a checkpoint of the model, and has an
 * End record of its own. A cut waits up to a second for a moment without a GC pause, so that a
 * pause is rarely split between two chunks.
 */
#pragma once

#include "model/checkpoint.h"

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
	struct model model;
	struct checkpoint checkpoint;
	struct sink *current; /* NULL after the last part */
	struct trace_info chunk;
	size_t opening_records; /* how many the part's backdrop took */
	bool has_events;
	uint64_t due_since;
	struct stack_quality quality;
	struct buf payload;
};

/* `listener` is for its model, and may be NULL. The chunker must not be moved afterwards. */
void chunker_init(struct chunker *chunker, const struct chunker_ops *ops,
		  const struct frames *frames, const struct model_listener *listener);
/* Ends the part now, and begins the next. */
struct error *chunker_cut(struct chunker *chunker, uint64_t time);
void chunker_deinit(struct chunker *chunker);
