#include "base/buf.h"

#include <stdio.h>

void buf_vprintf(struct buf *b, const char *format, va_list args)
{
	va_list again;

	vec_reserve(b, b->len + 64);
	va_copy(again, args);
	int len = vsnprintf((char *)b->at + b->len, b->cap - b->len, format, args);
	if (len > 0 && (size_t)len >= b->cap - b->len) {
		vec_reserve(b, b->len + len + 1);
		vsnprintf((char *)b->at + b->len, b->cap - b->len, format, again);
	}
	va_end(again);
	b->len += MAX(len, 0);
}

void buf_printf(struct buf *b, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(b, format, args);
	va_end(args);
}

void buf_consume(struct buf *b, size_t n)
{
	if (!n)
		return;
	memmove(b->at, b->at + n, b->len - n);
	b->len -= n;
}
