#include "symbols/pe_debug.h"

#include "base/inflate.h"
#include "base/text.h"
#include "symbols/pdb.h"

#define ENTRY_SIZE 28
#define MAX_ENTRIES 32
#define MAX_ENTRY_BYTES (8 * KIB)

enum { CODE_VIEW = 2, EMBEDDED_PDB = 17, PDB_CHECKSUM = 19 };

/* It has "RSDS", the GUID, an age and the path. */
static void read_code_view(struct cursor c, struct pe_debug *debug)
{
	cursor_u32(&c);
	const uint8_t *guid = cursor_take(&c, 16);
	cursor_u32(&c);
	const char *path = cursor_string(&c);

	/* A ReadyToRun image has a second one, for a native PDB that only Windows has. */
	if (c.failed || *debug->id || text_ends(path, ".ni.pdb"))
		return;
	pdb_format_id(guid, debug->id);
	replace_string(&debug->path, path);
}

static void read_checksum(struct cursor c, struct pe_debug *debug)
{
	const char *algorithm = cursor_string(&c);
	auto_free char *hex = text_hex(c.data + c.pos, MIN(cursor_left(&c), 64));

	free(debug->checksum);
	debug->checksum = xasprintf("%.16s:%s", algorithm, hex);
}

void pe_debug_read(const struct pe_file *pe, struct pe_debug *ret)
{
	auto_vec struct buf directory = { 0 };
	auto_vec struct buf data = { 0 };
	struct cursor c = pe_load(
		pe,
		(struct pe_range){ pe->debug.rva, MIN(pe->debug.size, MAX_ENTRIES * ENTRY_SIZE) },
		&directory);

	*ret = (struct pe_debug){ .path = xstrdup(""), .checksum = xstrdup("") };
	while (cursor_left(&c) >= ENTRY_SIZE) {
		struct cursor entry = cursor_split(&c, ENTRY_SIZE);
		uint32_t type = cursor_peek(entry, 12, 4);
		struct pe_range range = { cursor_peek(entry, 20, 4), cursor_peek(entry, 16, 4) };
		if (type == EMBEDDED_PDB)
			ret->embedded = range;
		else if (type == CODE_VIEW && range.size <= MAX_ENTRY_BYTES)
			read_code_view(pe_load(pe, range, &data), ret);
		else if (type == PDB_CHECKSUM && range.size <= MAX_ENTRY_BYTES)
			read_checksum(pe_load(pe, range, &data), ret);
	}
}

/* It has "MPDB", the size, and the compressed PDB. */
bool pe_debug_extract(const struct pe_file *pe, const struct pe_debug *debug, size_t limit,
		      struct buf *out)
{
	auto_vec struct buf bytes = { 0 };
	struct cursor c = pe_load(pe, debug->embedded, &bytes);

	cursor_u32(&c);
	uint32_t size = cursor_u32(&c);
	return size && size <= limit && inflate_exactly(c, size, out);
}

void pe_debug_deinit(struct pe_debug *debug)
{
	free(debug->path);
	free(debug->checksum);
}
