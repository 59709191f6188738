/* inflate.h - decompress raw deflate data whose size is known. */
#pragma once

#include <zlib.h>

#include "base/buf.h"
#include "base/cursor.h"

/* Appends `size` bytes from the rest of `data` to `out`. Returns false unless it has just those. */
static inline bool inflate_exactly(struct cursor data, uint32_t size, struct buf *out)
{
	z_stream stream = { .next_in = (Bytef *)data.data + data.pos,
			    .avail_in = cursor_left(&data),
			    .next_out = buf_extend(out, size),
			    .avail_out = size };
	bool is_whole = inflateInit2(&stream, -MAX_WBITS) == Z_OK &&
			inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_out;

	inflateEnd(&stream);
	out->len -= is_whole ? 0 : size;
	return is_whole;
}
