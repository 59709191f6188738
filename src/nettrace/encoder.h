/*
 * encoder.h - turn events in time order into NetTrace version 6 blocks.
 *
 * It defines metadata, threads, stacks and labels when they are first used, and starts afresh at a
 * sequence point when those tables are full. Where TraceEvent is stricter than the specification,
 * it follows TraceEvent: one capture thread, every row flagged as sorted, no thread removal.
 */
#pragma once

#include "trace/record.h"

/* TraceEvent throws on payloads of 65,437 bytes and more. */
#define MAX_PAYLOAD 65436

/* Creates an encoder, which appends the file's header to `out` at once, and blocks later. */
struct encoder *encoder_new(struct buf *out, const struct trace_info *info);
void encoder_free(struct encoder *encoder);

/*
 * Writes a full block, and resets the tables if they are full. A reset invalidates stack ids, so
 * call this before each group of calls that share ids.
 */
void encoder_prepare(struct encoder *encoder);
/* Defines `schema` under the id `event_id`. Returns its metadata id, which never expires. */
uint32_t encoder_define_schema(struct encoder *encoder, const struct schema *schema,
			       uint32_t event_id);
/*
 * Returns a pointer to the id of `stack` within `scope`. If the id is 0, the caller stores the
 * result of encoder_define_stack() there. The id is valid until the tables are next reset.
 */
uint32_t *encoder_stack_slot(struct encoder *encoder, uint64_t scope, struct stack stack);
uint32_t encoder_define_stack(struct encoder *encoder, const uint64_t *addresses, uint32_t depth);
/* Adds an event. The two ids replace the record's schema and stack, which are ignored. */
void encoder_event(struct encoder *encoder, const struct record *record, uint32_t metadata_id,
		   uint32_t stack_id);
/* Leaves a gap in the sequence numbers, which readers count as lost events. */
void encoder_skip(struct encoder *encoder, uint64_t count);
/* Appends all that is pending to `out`. */
void encoder_flush(struct encoder *encoder);
size_t encoder_pending(const struct encoder *encoder);
