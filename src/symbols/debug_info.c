#include "symbols/debug_info.h"

#include "base/buf.h"

/* The versions of ReadyToRun from which a map is packed in bits, and has a longer header. */
#define PACKED_VERSION 16
#define ASYNC_VERSION 17
#define MAX_RICH_BYTES MIB
#define MAX_INLINEES 10000
#define HEADER_BYTES 32

/* Up to .NET 10, this is the first byte for optimised code that lists its inlined methods. */
#define HAS_RICH_DATA 2
/* The sizes that a longer header lists, from .NET 11. */
enum { SIZE_OF_MAP, SIZE_OF_RICH_DATA = 4, SIZES = 6 };

struct bit_reader {
	struct cursor c;
	size_t position; /* in bits, from the lowest of each byte */
};

static uint64_t read_bits(struct bit_reader *r, unsigned count)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < count && !r->c.failed; i++, r->position++) {
		r->c = cursor_at(r->c, r->position / 8);
		value |= (uint64_t)(cursor_u8(&r->c) >> r->position % 8 & 1) << i;
	}
	return value;
}

/* A number comes in nibbles, highest first. Each has three of its bits, and 8 if more follow. */
static uint32_t read_number(struct bit_reader *r)
{
	uint32_t value = 0;

	for (uint64_t nibble = 8; nibble & 8;) {
		nibble = read_bits(r, 4);
		value = value << 3 | (nibble & 7);
	}
	return value;
}

static uint32_t read_signed(struct bit_reader *r)
{
	uint32_t value = read_number(r);

	return value & 1 ? -(value >> 1) : value >> 1;
}

static void skip_to_byte(struct bit_reader *r)
{
	r->position = (r->position + 7) / 8 * 8;
}

/* Reads the header, and leaves `r` at the map. */
static void read_sizes(struct bit_reader *r, bool may_be_long, uint32_t sizes[SIZES])
{
	sizes[SIZE_OF_MAP] = read_number(r);
	bool is_long = may_be_long && !sizes[SIZE_OF_MAP];
	for (int i = !is_long; i < (is_long ? SIZES : 2); i++)
		sizes[i] = read_number(r);
	skip_to_byte(r);
}

struct il_map *debug_info_map(struct cursor blob, unsigned version)
{
	struct bit_reader r = { blob, 8 * blob.pos };
	uint32_t sizes[SIZES] = { 0 }, native = 0;

	read_sizes(&r, version >= ASYNC_VERSION, sizes);
	uint32_t count = sizes[SIZE_OF_MAP] ? read_number(&r) : 0, native_bits = 0, il_bits = 0;
	if (version >= PACKED_VERSION) {
		native_bits = read_number(&r) + 1;
		il_bits = read_number(&r) + 1;
		skip_to_byte(&r);
	}
	if (!count || count > MAX_IL_MAP || count > 2UL * sizes[SIZE_OF_MAP] || native_bits > 32 ||
	    il_bits > 32 || r.c.failed)
		return NULL;
	struct il_map *map = il_map_new(count);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t il;
		if (version >= PACKED_VERSION) {
			read_bits(&r, version >= ASYNC_VERSION ? 3 : 2); /* flags */
			native += read_bits(&r, native_bits);
			il = read_bits(&r, il_bits);
		} else {
			native += read_number(&r);
			il = read_number(&r);
			read_number(&r); /* flags */
		}
		map->ranges[i] =
			(struct il_range){ .native = native, .il = (int32_t)(il + IL_EPILOGUE) };
	}
	il_map_finish(map);
	if (!r.c.failed)
		return map;
	il_map_free(map);
	return NULL;
}

void inline_tree_free(struct inline_tree *tree)
{
	if (!tree)
		return;
	vec_free(&tree->nodes);
	il_map_free(tree->map);
	free(tree);
}

/* Each node links to its first callee and its next sibling, which both come after it. */
static void read_nodes(struct bit_reader *r, struct inline_tree *tree, uint32_t count)
{
	uint32_t child = 0, sibling = 0;

	for (uint32_t i = 0; i < count; i++)
		vec_push(&tree->nodes, (struct inlinee){ .caller = UINT32_MAX });
	for (uint32_t i = 0; i < count; i++) {
		tree->nodes.at[i].method_id = read_bits(r, 64);
		read_signed(r); /* the IL offset of the call, which .NET 10 gets wrong */
		child += read_signed(r);
		sibling += read_signed(r);
		if (child > i && child < count)
			tree->nodes.at[child].caller = i;
		if (sibling > i && sibling < count)
			tree->nodes.at[sibling].caller = tree->nodes.at[i].caller;
	}
}

static struct inline_tree *decode_tree(struct cursor data, uint64_t method_id)
{
	struct bit_reader r = { data, 0 };
	uint32_t nodes = read_number(&r), ranges = read_number(&r);
	struct il_range range = { .il = IL_PROLOGUE };

	if (nodes < 2 || nodes > MIN(MAX_INLINEES, data.len) || !ranges ||
	    ranges > MIN(MAX_IL_MAP, data.len))
		return NULL;
	struct inline_tree *tree = xcalloc(1, sizeof(*tree));
	read_nodes(&r, tree, nodes);
	tree->map = il_map_new(ranges);
	for (uint32_t i = 0; i < ranges; i++) {
		range.native += read_number(&r);
		range.inlinee += read_signed(&r);
		range.il = (int32_t)(range.il + read_signed(&r));
		read_number(&r); /* flags */
		r.c.failed |= range.inlinee >= nodes;
		tree->map->ranges[i] = range;
	}
	il_map_finish(tree->map);
	/* The layout is private to the runtime. That the first node is the method shows that it
	 * fits. */
	if (!r.c.failed && tree->nodes.at[0].method_id == method_id)
		return tree;
	inline_tree_free(tree);
	return NULL;
}

static struct inline_tree *read_tree(struct process_memory *memory, uint64_t address, uint32_t size,
				     uint64_t method_id)
{
	auto_vec struct buf bytes = { 0 };

	if (!size || size > MAX_RICH_BYTES ||
	    !process_memory_read(memory, address, buf_extend(&bytes, size), size))
		return NULL;
	return decode_tree(cursor_over(bytes.at, bytes.len), method_id);
}

/* The word before the code points to its header, whose first word points to the information. */
struct inline_tree *debug_info_inlinees(struct process_memory *memory, uint64_t start,
					uint64_t method_id)
{
	uint64_t header, info;
	uint8_t bytes[HEADER_BYTES];
	uint32_t sizes[SIZES] = { 0 };

	if (!process_memory_read(memory, start - sizeof(header), &header, sizeof(header)) ||
	    !process_memory_read(memory, header, &info, sizeof(info)) ||
	    !process_memory_read(memory, info, bytes, sizeof(bytes)))
		return NULL;
	struct bit_reader r = { cursor_over(bytes, sizeof(bytes)), 0 };
	if (bytes[0] == HAS_RICH_DATA)
		return read_tree(memory, info + 1 + sizeof(uint32_t), cursor_peek(r.c, 1, 4),
				 method_id);
	read_sizes(&r, true, sizes);
	info += r.position / 8;
	for (int i = 0; i < SIZE_OF_RICH_DATA; i++)
		info += sizes[i];
	return read_tree(memory, info, sizes[SIZE_OF_RICH_DATA], method_id);
}
