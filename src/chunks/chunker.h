/*
 * chunker.h - cut the record stream into parts that each stand alone.
 *
 * Every event goes into exactly one part. Each part opens with the backdrop and has an ending of
 * its own. A cut waits for a moment without a GC pause, which would count in neither part.
 */
#pragma once

#include "chunks/checkpoint.h"

struct series;

struct series_ops {
	struct error *(*open)(struct series *series, struct sink **ret);
	/* The part has had its ending, and has been flushed. */
	struct error *(*close)(struct series *series);
	/* Whether the part that began at `series->part.start` should end at `time`. */
	bool (*is_due)(struct series *series, uint64_t time);
};

/* Embed it in the consumer's own struct. */
struct series {
	struct sink sink;
	const struct series_ops *ops;
	const struct frames *frames;
	struct backdrop backdrop;
	struct sink *current; /* NULL after the last part */
	uint64_t start;	      /* of the recording */
	struct trace_info part;
	size_t opening_records; /* how many the part's backdrop took */
	bool has_events;
	uint64_t due_since;
	struct stack_quality quality;
	struct buf payload;
};

void series_init(struct series *series, const struct series_ops *ops, const struct frames *frames);
/* Ends the part now, and begins the next. */
struct error *series_cut(struct series *series, uint64_t time);
void series_deinit(struct series *series);
