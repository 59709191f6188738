/*
 * record.h - the one stream that everything is built on.
 *
 * A live recording and a loaded file both hand a sink the same records, in time order. A record
 * and all that it points to is valid only during the call, except its schema and its frames.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "trace/frame.h"
#include "trace/schema.h"

#define CPU_UNKNOWN UINT32_MAX

struct activity {
	uint8_t id[16], related[16];
};

struct record {
	uint64_t time;	    /* CLOCK_MONOTONIC, in ns */
	uint64_t true_time; /* 0, unless the record came too late and `time` was moved forward */
	uint32_t pid, tid;  /* as the recorder sees them; 0 for none */
	uint32_t cpu;
	uint32_t size;
	const struct schema *schema;
	const void *payload;
	struct stack stack;
	const struct activity *activity; /* or NULL */
};

/* The tables that records point into. */
struct tables {
	struct frames frames;
	struct schemas schemas;
	bool noted_frames, noted_schemas; /* for tables_next_notice() */
};

struct stack_quality {
	uint64_t stacks, cut, with_gaps, frames, unnamed, managed_frames, managed_unnamed;
};

struct trace_info {
	uint64_t start;	    /* no record is earlier */
	uint64_t start_utc; /* `start` in ns since 1970 */
	uint32_t cpus;
	uint32_t sampler_interval; /* of the runtime's own sampler, in ns; 0 if unknown */
};

/* A consumer of the stream, which embeds this in its own struct. Only `record` is required. */
struct sink {
	struct error *(*begin)(struct sink *sink, const struct trace_info *info);
	struct error *(*record)(struct sink *sink, const struct record *record);
	/* Called several times a second while recording, and at the end. */
	struct error *(*flush)(struct sink *sink);
	/* Called as time passes while recording. No later record will be earlier than `time`. */
	struct error *(*advance)(struct sink *sink, uint64_t time);
};

void tables_init(struct tables *tables);
void tables_deinit(struct tables *tables);
/* Returns a notice, once, for each table that has reached its limit, else NULL. The caller frees
 * it. */
char *tables_next_notice(struct tables *tables);

static inline struct cursor record_payload(const struct record *record)
{
	return cursor_over(record->payload, record->size);
}

/* Returns the number of bytes that `record` borrows. */
size_t record_extent(const struct record *record);
/*
 * Copies the borrowed bytes to `storage`, which must be aligned to 8, and points `record` at them.
 */
void record_move(struct record *record, void *storage);

void stack_quality_add(struct stack_quality *quality, const struct frames *table,
		       struct stack stack);

/* Returns when the event happened. For a late record, that is earlier than `time`. */
static inline uint64_t record_true_time(const struct record *record)
{
	return record->true_time ?: record->time;
}

/* Steps past one value of `field`. It fails `c` if the payload is too short. */
void field_skip_value(const struct field *field, struct cursor *c);
/* Returns a top-level field as an unsigned number, or 0 if the schema or the payload lacks it. */
uint64_t record_number(const struct record *record, const char *field);
/* Returns where a top-level field starts in the payload, or the payload's size if it is missing. */
size_t record_field_offset(const struct record *record, const char *field);
/* Returns a top-level UTF-16 string field, or "". The caller frees it. */
char *record_text(const struct record *record, const char *field);
