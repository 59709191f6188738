#include "nettrace/reader.h"

#include "base/text.h"
#include "nettrace/blocks.h"

#define MAX_BLOCK_SIZE (16 * MIB)
#define SERIALIZATION_MAGIC "!FastSerialization.1"
#define V4_TRACE_SIZE 48

/* Before version 6, blocks are objects between these tags. */
enum { TAG_NULL = 1, TAG_BEGIN = 5, TAG_END = 6 };

struct nettrace_reader *nettrace_reader_new(struct schemas *schemas,
					    const struct nettrace_callbacks *callbacks,
					    void *context)
{
	struct nettrace_reader *r = xcalloc(1, sizeof(*r));

	r->schemas = schemas;
	r->callbacks = callbacks;
	r->context = context;
	return r;
}

void nettrace_reader_free(struct nettrace_reader *r)
{
	if (!r)
		return;
	vec_free(&r->pending);
	vec_free(&r->widened);
	map_clear(&r->metadata);
	map_clear(&r->threads);
	map_clear(&r->sequences);
	map_clear(&r->stacks);
	map_clear(&r->labels);
	free(r);
}

uint64_t nettrace_reader_offset(const struct nettrace_reader *r)
{
	return r->offset;
}

bool nettrace_reader_ended(const struct nettrace_reader *r)
{
	return r->ended;
}

static struct error *malformed(const struct nettrace_reader *r)
{
	return error_new("the block at byte %lu is corrupt", r->offset);
}

/*
 * If they need more bytes, read_stream_header(), read_block_v6() and read_object_v4() leave `c`
 * failed and change nothing.
 */

static struct error *read_stream_header(struct nettrace_reader *r, struct cursor *c)
{
	static const char netperf[] = "\x14\0\0\0" SERIALIZATION_MAGIC;

	if (memcmp(c->data, netperf, MIN(c->len, sizeof(netperf) - 1)) == 0) {
		if (!cursor_take(c, sizeof(netperf) - 1))
			return NULL;
		return error_remedy(
			error_with(STATUS_ARGUMENT,
				   "it is in the NetPerf format of .NET Core 2, or another "
				   "FastSerialization format, and dntrace reads only NetTrace"),
			"open it in PerfView");
	}
	if (memcmp(c->data, NETTRACE_MAGIC, MIN(c->len, strlen(NETTRACE_MAGIC))) != 0)
		return error_with(STATUS_ARGUMENT, "it is not a NetTrace file");
	cursor_take(c, strlen(NETTRACE_MAGIC));
	uint32_t len = cursor_u32(c), version = 4;
	if (len == 0) {
		version = cursor_u32(c);
		cursor_u32(c);
	} else if (len == strlen(SERIALIZATION_MAGIC)) {
		cursor_take(c, len);
	} else {
		return malformed(r);
	}
	if (c->failed)
		return NULL;
	if (len == 0 && version != 6)
		return error_new("it is NetTrace version %u, and dntrace reads 4 to 6", version);
	r->header.version = version;
	return NULL;
}

static struct error *dispatch(struct nettrace_reader *r, enum block_kind kind, struct cursor body)
{
	if (r->has_trace_block == (kind == BLOCK_TRACE))
		return malformed(r);
	r->has_trace_block = true;
	TRY(nettrace_read_block(r, kind, &body));
	return body.failed ? malformed(r) : NULL;
}

static struct error *read_block_v6(struct nettrace_reader *r, struct cursor *c)
{
	uint32_t header = cursor_u32(c);
	struct cursor body = cursor_split(c, header & 0xffffff);

	if (c->failed)
		return NULL;
	r->ended = header == BLOCK_END;
	return r->ended ? NULL : dispatch(r, header >> 24, body);
}

static enum block_kind kind_named(struct cursor name)
{
	static const char *const names[] = {
		[BLOCK_TRACE] = "Trace",
		[BLOCK_EVENTS] = "EventBlock",
		[BLOCK_METADATA] = "MetadataBlock",
		[BLOCK_SEQUENCE_POINT] = "SPBlock",
		[BLOCK_STACKS] = "StackBlock",
	};

	for (size_t kind = BLOCK_TRACE; kind < ARRAY_SIZE(names); kind++) {
		if (name.len == strlen(names[kind]) &&
		    memcmp(name.data, names[kind], name.len) == 0)
			return kind;
	}
	return BLOCK_END; /* nettrace_read_block() skips this, like any unknown kind */
}

static struct error *read_object_v4(struct nettrace_reader *r, struct cursor *c)
{
	size_t start = c->pos;
	uint8_t tag = cursor_u8(c);

	r->ended = tag == TAG_NULL;
	if (r->ended)
		return NULL;
	cursor_take(c, 10); /* two more tags, the version, and the minimum reader version */
	uint32_t name_len = cursor_u32(c), size = V4_TRACE_SIZE;
	if (tag != TAG_BEGIN || name_len > 64)
		return malformed(r);
	enum block_kind kind = kind_named(cursor_split(c, name_len));
	cursor_u8(c);
	if (kind != BLOCK_TRACE) {
		size = cursor_u32(c);
		cursor_take(c, -(r->offset + c->pos - start) % 4);
	}
	if (size > MAX_BLOCK_SIZE)
		return malformed(r);
	struct cursor body = cursor_split(c, size);
	tag = cursor_u8(c);
	if (c->failed)
		return NULL;
	return tag == TAG_END ? dispatch(r, kind, body) : malformed(r);
}

struct error *nettrace_reader_feed(struct nettrace_reader *r, const void *data, size_t len)
{
	if (r->ended)
		return NULL;
	buf_bytes(&r->pending, data, len);
	struct cursor c = cursor_over(r->pending.at, r->pending.len);
	size_t done = 0;
	while (cursor_left(&c) && !r->ended) {
		if (!r->header.version)
			TRY(read_stream_header(r, &c));
		else
			TRY(r->header.version == 6 ? read_block_v6(r, &c) : read_object_v4(r, &c));
		if (c.failed)
			break;
		r->offset += c.pos - done;
		done = c.pos;
	}
	buf_consume(&r->pending, done);
	return NULL;
}
