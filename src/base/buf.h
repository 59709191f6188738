/* buf.h - a growing run of bytes, for binary output (little-endian) and for text. */
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

/* Starts out zeroed. It is a VEC of bytes, so auto_vec and vec_free() apply. */
struct buf {
	uint8_t *at;
	size_t len, cap;
};

/* Appends `n` bytes for the caller to fill in. */
static inline void *buf_extend(struct buf *b, size_t n)
{
	vec_reserve(b, b->len + n);
	b->len += n;
	return b->at + b->len - n;
}

static inline void buf_bytes(struct buf *b, const void *bytes, size_t n)
{
	if (n)
		memcpy(buf_extend(b, n), bytes, n);
}

static inline void buf_u8(struct buf *b, uint8_t value)
{
	buf_bytes(b, &value, sizeof(value));
}

static inline void buf_u16(struct buf *b, uint16_t value)
{
	buf_bytes(b, &value, sizeof(value));
}

static inline void buf_u32(struct buf *b, uint32_t value)
{
	buf_bytes(b, &value, sizeof(value));
}

static inline void buf_u64(struct buf *b, uint64_t value)
{
	buf_bytes(b, &value, sizeof(value));
}

/* Appends an unsigned LEB128 number. */
static inline void buf_varint(struct buf *b, uint64_t value)
{
	vec_reserve(b, b->len + 10);
	for (; value >= 0x80; value >>= 7)
		b->at[b->len++] = (uint8_t)(value | 0x80);
	b->at[b->len++] = (uint8_t)value;
}

/* Overwrites `size` bytes at `pos`, as for a length that is known only afterwards. */
static inline void buf_patch(struct buf *b, size_t pos, uint64_t value, size_t size)
{
	memcpy(b->at + pos, &value, size);
}

static inline void buf_text(struct buf *b, const char *text)
{
	buf_bytes(b, text, strlen(text));
}

/* Returns the contents as a string, in the buffer's own memory. `len` does not count the NUL. */
static inline char *buf_string(struct buf *b)
{
	vec_reserve(b, b->len + 1);
	b->at[b->len] = '\0';
	return (char *)b->at;
}

void buf_printf(struct buf *b, const char *format, ...) printf_like(2);
void buf_vprintf(struct buf *b, const char *format, va_list args);
/* Removes the first `n` bytes. */
void buf_consume(struct buf *b, size_t n);
