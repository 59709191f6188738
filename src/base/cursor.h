/*
 * cursor.h - read little-endian values from bytes we do not trust.
 *
 * A short read sets `failed`, and from then on every read yields zero. Decode a whole record and
 * test `failed` once, but always before a decoded value sizes an allocation. A cursor borrows its
 * `data`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(long) == 8,
	       "dntrace runs on 64-bit little-endian machines");

struct cursor {
	const uint8_t *data;
	size_t len, pos;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t len)
{
	return (struct cursor){ .data = data ? data : (const uint8_t *)"", .len = data ? len : 0 };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->failed ? 0 : c->len - c->pos;
}

/* Consumes and returns the next `n` bytes. If fewer are left, it sets `failed` and returns NULL. */
static inline const void *cursor_take(struct cursor *c, size_t n)
{
	if (c->failed || n > c->len - c->pos) {
		c->failed = true;
		return NULL;
	}
	c->pos += n;
	return c->data + c->pos - n;
}

/* Consumes the next `n` bytes, and returns a cursor over them. If fewer are left, both fail. */
static inline struct cursor cursor_split(struct cursor *c, size_t n)
{
	struct cursor part = cursor_over(cursor_take(c, n), n);
	part.failed = c->failed;
	return part;
}

/* Returns a copy of `c` that is positioned at `pos`. */
static inline struct cursor cursor_at(struct cursor c, size_t pos)
{
	c.pos = 0;
	cursor_take(&c, pos);
	return c;
}

/* Reads an unsigned integer of `size` bytes, at most 8. */
static inline uint64_t cursor_uint(struct cursor *c, size_t size)
{
	uint64_t value = 0;
	const uint8_t *bytes = cursor_take(c, size);
	if (bytes && __builtin_constant_p(size))
		memcpy(&value, bytes, size);
	else /* calling memcpy() would be slower than this loop */
		for (size_t i = 0; bytes && i < size; i++)
			value |= (uint64_t)bytes[i] << 8 * i;
	return value;
}

static inline uint8_t cursor_u8(struct cursor *c)
{
	return (uint8_t)cursor_uint(c, 1);
}

static inline uint16_t cursor_u16(struct cursor *c)
{
	return (uint16_t)cursor_uint(c, 2);
}

static inline uint32_t cursor_u32(struct cursor *c)
{
	return (uint32_t)cursor_uint(c, 4);
}

static inline uint64_t cursor_u64(struct cursor *c)
{
	return cursor_uint(c, 8);
}

/* Returns the unsigned integer of `size` bytes at `pos`, or 0 if it is out of bounds. */
static inline uint64_t cursor_peek(struct cursor c, size_t pos, size_t size)
{
	c = cursor_at(c, pos);
	return cursor_uint(&c, size);
}

/* Reads an unsigned LEB128 number. */
static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(c);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	c->failed = true;
	return 0;
}

static inline int64_t cursor_zigzag(struct cursor *c)
{
	uint64_t value = cursor_varint(c);
	return (int64_t)((value >> 1) ^ -(value & 1));
}

/* Reads a NUL-terminated string without copying it. Fails and returns "" if there is no NUL. */
static inline const char *cursor_string(struct cursor *c)
{
	size_t len = strnlen((const char *)c->data + c->pos, cursor_left(c));
	const char *text = cursor_take(c, len + 1);
	return text ? text : "";
}

/* Reads a zero-terminated UTF-16 string, and returns a cursor over it without the terminator. */
static inline struct cursor cursor_wide(struct cursor *c)
{
	size_t start = c->pos, end = start;

	while (!c->failed && c->len - end >= 2 && (c->data[end] | c->data[end + 1]))
		end += 2;
	c->pos = end;
	cursor_u16(c);
	return cursor_over(c->data + start, c->failed ? 0 : c->pos - start - 2);
}
