/* protobuf.h - append the fields of a protocol buffer, and find one in a message. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

static inline void pb_number(struct buf *message, unsigned field, uint64_t value)
{
	buf_varint(message, field << 3 | WIRE_VARINT);
	buf_varint(message, value);
}

static inline void pb_fixed64(struct buf *message, unsigned field, uint64_t value)
{
	buf_varint(message, field << 3 | WIRE_FIXED64);
	buf_u64(message, value);
}

static inline void pb_bytes(struct buf *message, unsigned field, const void *bytes, size_t len)
{
	buf_varint(message, field << 3 | WIRE_BYTES);
	buf_varint(message, len);
	buf_bytes(message, bytes, len);
}

/* Appends `part` to `message` as a nested field, and empties `part`. */
static inline void pb_part(struct buf *message, unsigned field, struct buf *part)
{
	pb_bytes(message, field, part->at, part->len);
	part->len = 0;
}

/* Returns the bytes of the first such field's value. They are empty if there is none. */
static inline struct cursor pb_find(struct cursor message, unsigned field)
{
	while (cursor_left(&message)) {
		uint64_t key = cursor_varint(&message), type = key & 7;
		struct cursor after = message;
		uint64_t number =
			type == WIRE_VARINT || type == WIRE_BYTES ? cursor_varint(&after) : 0;
		struct cursor value =
			type == WIRE_BYTES ?
				cursor_split(&after, number) :
				cursor_split(&message, type == WIRE_VARINT ?
							       after.pos - message.pos :
						       type == WIRE_FIXED64 ? 8 :
									      4);
		if (key >> 3 == field)
			return value;
		message = type == WIRE_BYTES ? after : message;
	}
	return cursor_over(NULL, 0);
}
