/*
 * builtin_events.h - the events of provider "Dntrace": what was recorded, what threads did, what
 * was lost.
 *
 * Traces store them (docs/trace-format.md), so never change an id, and only append fields.
 */
#pragma once

#include "trace/record.h"

#define DNTRACE_PROVIDER "Dntrace"

/* The name of the Setting record with which a heap snapshot begins. */
#define HEAP_SNAPSHOT_SETTING "heap-snapshot"

/* The fields of a Thinning record. Traces store these values. */
#define THINNED_EXCEPTIONS "exceptions"
#define THINNED_STACKS "stacks"
enum thinning_step {
	THINNING_NONE = 0,
	THINNING_COUNTED = 1, /* All is recorded, and the runtime's counter is read too. */
	THINNING_LEFT_OUT = 2,
};

const struct schema *builtin_schema(enum builtin_event builtin);

/* The value of one field: `text` for strings, `number` for the rest. */
union field_value {
	uint64_t number;
	const char *text;
};

#define NUMBER(value) ((union field_value){ .number = (value) })
#define TEXT(value) ((union field_value){ .text = (value) })
#define VALUES(...) ((const union field_value[]){ __VA_ARGS__ })

/*
 * Returns a record of a built-in event. `values` has one element for each field. They are encoded
 * into `payload`, which is overwritten, and which the record borrows.
 */
struct record builtin_record(enum builtin_event builtin, uint64_t time, uint32_t pid, uint32_t tid,
			     struct buf *payload, const union field_value *values);
/*
 * Converts a built-in event that was read from a file to this release's schema. The fields that an
 * earlier release did not write become zero or empty. The record may then borrow `payload`, which
 * is overwritten.
 */
void builtin_upgrade(struct record *record, struct buf *payload);
struct record stack_quality_record(const struct stack_quality *quality, uint64_t time,
				   struct buf *payload);
