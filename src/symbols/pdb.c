#include "symbols/pdb.h"

#include "base/inflate.h"
#include "base/text.h"
#include "symbols/il_map.h"

#define MAX_PATH_BYTES 4096
#define MAX_HASH_BYTES 64
#define WINDOWS_MAGIC "Microsoft C/C++ MSF"
#define EMBEDDED_SOURCE "0e8a571b6926466eb4ad8ab04611f5fe"

enum { DOCUMENT = 0x30, METHOD_INFORMATION = 0x31, CUSTOM_INFORMATION = 0x37 };
/* A row of custom information names its parent's table in five bits. */
enum { PARENT_BITS = 5, PARENT_IS_DOCUMENT = 22 };

void pdb_format_id(const uint8_t guid[16], char ret[PDB_ID_LENGTH + 1])
{
	/* The first three fields are little-endian numbers. */
	static const uint8_t order[16] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	uint8_t bytes[16];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = guid[order[i]];
	auto_free char *hex = text_hex(bytes, sizeof(bytes));
	memcpy(ret, hex, PDB_ID_LENGTH + 1);
}

static struct error *parse(struct pdb *pdb)
{
	const char *text = buf_string(&pdb->bytes);

	if (text_starts(text, WINDOWS_MAGIC))
		return error_new("it is a Windows PDB. Build with <DebugType>portable</DebugType>");
	if (!text_starts(text, "BSJB"))
		return error_new("it is not a portable PDB");
	if (!ecma_open(&pdb->ecma, cursor_over(text, pdb->bytes.len)) || !pdb->ecma.pdb_id.len ||
	    pdb->ecma.blobs.failed || pdb->ecma.guids.failed || !pdb->ecma.blobs.len)
		return error_new("it is cut short or damaged");
	pdb_format_id(pdb->ecma.pdb_id.data, pdb->id);
	return NULL;
}

struct error *pdb_open(struct buf *bytes, struct pdb **ret)
{
	struct pdb *pdb = xcalloc(1, sizeof(*pdb));

	pdb->bytes = *bytes;
	*bytes = (struct buf){ 0 };
	struct error *err = parse(pdb);
	if (err)
		pdb_free(pdb);
	*ret = err ? NULL : pdb;
	return err;
}

void pdb_free(struct pdb *pdb)
{
	if (pdb)
		vec_free(&pdb->bytes);
	free(pdb);
}

/* A compressed signed integer has its sign in the lowest bit, and 6, 13 or 28 other bits. */
static uint32_t read_signed(struct cursor *c)
{
	size_t start = c->pos;
	uint32_t value = ecma_read_number(c);
	size_t len = c->pos - start;

	return (value >> 1) - (value & 1 ? 1U << (len == 1 ? 6 : len == 2 ? 13 : 28) : 0);
}

/*
 * A hidden point marks code that the compiler has added. That gets the line before it, or at the
 * method's start the first line.
 */
struct pdb_line pdb_find_line(const struct pdb *pdb, uint32_t token, uint32_t il_offset)
{
	const struct ecma *ecma = &pdb->ecma;
	uint32_t method = token - METHOD_TOKEN, offset = 0;
	bool lacks_point = il_offset & IL_LOCK_STATEMENT;
	uint32_t last_line = 0;
	struct cursor c = ecma_blob(ecma, ecma_cell(ecma, METHOD_INFORMATION, method, 1));
	struct pdb_line point = { .document = ecma_cell(ecma, METHOD_INFORMATION, method, 0) },
			found = { 0 };

	ecma_read_number(&c); /* the signature of its locals */
	point.document = point.document ?: ecma_read_number(&c);
	il_offset &= ~IL_LOCK_STATEMENT;
	for (bool is_first = true; cursor_left(&c); is_first = false) {
		uint32_t distance = ecma_read_number(&c);
		if (!distance && !is_first) {
			point.document = ecma_read_number(&c);
			continue;
		}
		offset += distance;
		if (offset > il_offset && found.line && !lacks_point)
			break;
		uint32_t lines = ecma_read_number(&c), columns = ecma_read_number(&c);
		if (!lines && !columns)
			continue;
		point.line = point.line ? point.line + read_signed(&c) : ecma_read_number(&c);
		ecma_read_number(&c); /* the column */
		if (c.failed)
			break;
		/* The statement's body follows, mostly after a line with only a brace. */
		if (offset > il_offset && found.line)
			return point.line > last_line + 1 ?
				       (struct pdb_line){ point.document,
							  MAX(point.line - 2, last_line + 1) } :
				       found;
		lacks_point &= offset != il_offset || (!lines && columns == 1);
		found = point;
		last_line = point.line + lines;
	}
	return found;
}

char *pdb_document_path(const struct pdb *pdb, uint32_t document)
{
	struct cursor c = ecma_blob(&pdb->ecma, ecma_cell(&pdb->ecma, DOCUMENT, document, 0));
	uint8_t separator = cursor_u8(&c);
	struct buf path = { 0 };

	for (size_t parts = 0;
	     cursor_left(&c) && path.len < MAX_PATH_BYTES && parts < MAX_PATH_BYTES; parts++) {
		struct cursor part = ecma_blob(&pdb->ecma, ecma_read_number(&c));
		buf_bytes(&path, &separator, parts && separator);
		buf_bytes(&path, part.data, MIN(part.len, MAX_PATH_BYTES));
	}
	return buf_string(&path);
}

char *pdb_document_hash(const struct pdb *pdb, uint32_t document)
{
	struct cursor hash = ecma_blob(&pdb->ecma, ecma_cell(&pdb->ecma, DOCUMENT, document, 2));

	return text_hex(hash.data, hash.len <= MAX_HASH_BYTES ? hash.len : 0);
}

static bool is_embedded_source(const struct pdb *pdb, uint32_t row)
{
	struct cursor c = cursor_at(pdb->ecma.guids,
				    16 * (ecma_cell(&pdb->ecma, CUSTOM_INFORMATION, row, 1) - 1UL));
	const uint8_t *guid = cursor_take(&c, 16);
	char kind[PDB_ID_LENGTH + 1] = "";

	if (guid)
		pdb_format_id(guid, kind);
	return strcmp(kind, EMBEDDED_SOURCE) == 0;
}

bool pdb_embedded_source(const struct pdb *pdb, const char *path, struct buf *out)
{
	const struct ecma *ecma = &pdb->ecma;

	for (uint32_t row = 1; row <= ecma->tables[CUSTOM_INFORMATION].rows; row++) {
		uint32_t parent = ecma_cell(ecma, CUSTOM_INFORMATION, row, 0);
		if (parent % (1 << PARENT_BITS) != PARENT_IS_DOCUMENT ||
		    !is_embedded_source(pdb, row))
			continue;
		auto_free char *own = pdb_document_path(pdb, parent >> PARENT_BITS);
		if (strcmp(own, path) != 0)
			continue;
		struct cursor text = ecma_blob(ecma, ecma_cell(ecma, CUSTOM_INFORMATION, row, 2));
		uint32_t size = cursor_u32(&text); /* 0 if it is not compressed */
		if (size)
			return size <= MAX_SOURCE_BYTES && inflate_exactly(text, size, out);
		buf_bytes(out, text.data + text.pos, cursor_left(&text));
		return !text.failed;
	}
	return false;
}
