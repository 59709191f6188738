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
	/* Starts a chunk, and returns the sink for its records. */
	struct error *(*open)(struct chunker *chunker, struct sink **ret);
	/* Finishes the chunk, whose sink has had its End record and has been flushed. */
	struct error *(*close)(struct chunker *chunker);
	/* Whether the chunk that began at `chunker->chunk.start` should end at `time`. */
	bool (*is_due)(struct chunker *chunker, uint64_t time);
};

/* Embed it in the consumer's own struct. */
struct chunker {
	struct sink sink;
	const struct chunker_ops *ops;
	const struct frames *frames;
	struct model model;
	struct checkpoint checkpoint;
	struct sink *current; /* the open chunk's sink; NULL after the last chunk */
	struct trace_info chunk;
	size_t checkpoint_records; /* how many records the open chunk's checkpoint has */
	bool has_events;	   /* The open chunk has an event. */
	uint64_t due_since;	   /* when the open chunk became due to end, or 0 */
	/* The consumer may set this, for chunker_size_limit(). It gives the bytes in a chunk's
	 * sink. */
	uint64_t (*measure)(const struct sink *sink);
	uint64_t
		checkpoint_size; /* the bytes of the open chunk's checkpoint, if `measure` is set */
	struct stack_quality quality;
	struct buf payload;
};

/*
 * Initializes a chunker, which must not be moved afterwards. `listener` is for its model, and may
 * be NULL.
 */
void chunker_init(struct chunker *chunker, const struct chunker_ops *ops,
		  const struct frames *frames, const struct model_listener *listener);
/*
 * Returns the size at which the open chunk is full. That is `wanted`, unless the checkpoint takes
 * over half of it: chunks that had no room beside their checkpoints would each hold one event.
 */
uint64_t chunker_size_limit(const struct chunker *chunker, uint64_t wanted);
/* Ends the open chunk at `time`, and begins the next. */
struct error *chunker_cut(struct chunker *chunker, uint64_t time);
void chunker_deinit(struct chunker *chunker);
