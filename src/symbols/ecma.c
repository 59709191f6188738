#include "symbols/ecma.h"

#define MAX_TEXT (16 * KIB)
#define MAX_NAMESPACE KIB

enum {
	TYPE_REF = 0x01,
	TYPE_DEF = 0x02,
	METHOD_DEF = ECMA_METHOD_DEF,
	MEMBER_REF = 0x0a,
	CUSTOM_ATTRIBUTE = 0x0c,
	STAND_ALONE_SIGNATURE = 0x11,
	ASSEMBLY = 0x20,
	NESTED_CLASS = 0x29,
	FIRST_PDB_TABLE = 0x30,
};

/*
 * The columns of each table up to the last that we read (ECMA-335, II.22). A digit is a constant of
 * that size; s, g and b index a heap; any other character is one of `references`.
 */
static const char *const layouts[NESTED_CLASS + 1] = {
	"2sggg", "Rss",	 "4ssTfm", "f",	    "2sb",  "m",	 "422sbp", "p",	  "22s",
	"tT",	 "Msb",	 "2Cb",	   "AUb",   "Fb",   "2Db",	 "24t",	   "4f",  "b",
	"te",	 "e",	 "2sT",	   "tr",    "r",    "2sb",	 "2mS",	   "tOO", "s",
	"b",	 "2Wso", "4f",	   "44",    "4",    "422224bss", "4",	   "444", "22224bssb",
	"4a",	 "444a", "4sb",	   "44ssI", "44sI", "tt",
};

/* A PDB has only these tables. */
static const char *const pdb_layouts[ECMA_TABLES - FIRST_PDB_TABLE] = { "bgbg", "db", "mivc44",
									"22s",	"sb", "ib",
									"mm",	"Xgb" };

/*
 * The kinds of column that refer to a row. Each has the number of bits that select the table, and
 * the tables that it can select (II.24.2.6).
 */
static const struct reference {
	char column;
	uint8_t tag_bits;
	const char *tables; /* table numbers, each plus 1 so that none is a NUL */
} references[] = {
	{ 't', 0, "\x03" },
	{ 'f', 0, "\x05" },
	{ 'm', 0, "\x07" },
	{ 'p', 0, "\x09" },
	{ 'e', 0, "\x15" },
	{ 'r', 0, "\x18" },
	{ 'o', 0, "\x1b" },
	{ 'a', 0, "\x24" },
	{ 'T', 2, "\x03\x02\x1c" },
	{ 'C', 2, "\x05\x09\x18" },
	{ 'F', 1, "\x05\x09" },
	{ 'D', 2, "\x03\x07\x21" },
	{ 'M', 3, "\x03\x02\x1b\x07\x1c" },
	{ 'S', 1, "\x15\x18" },
	{ 'O', 1, "\x07\x0b" },
	{ 'W', 1, "\x05\x07" },
	{ 'I', 2, "\x27\x24\x28" },
	{ 'U', 3, "\x07\x0b" },
	{ 'R', 2, "\x01\x1b\x24\x02" },
	{ 'A', 5,
	  "\x07\x05\x02\x03\x09\x0a\x0b\x01\x0f\x18\x15\x12\x1b\x1c\x21\x24\x27\x28\x29\x2b\x2d"
	  "\x2c" },
	{ 'd', 0, "\x31" },
	{ 'v', 0, "\x34" },
	{ 'c', 0, "\x35" },
	{ 'i', 0, "\x36" },
	{ 'X', 5,
	  "\x07\x05\x02\x03\x09\x0a\x0b\x01\x0f\x18\x15\x12\x1b\x1c\x21\x24\x27\x28\x29\x2b\x2d"
	  "\x2c\x31\x33\x34\x35\x36" },
};

static unsigned column_size(const struct ecma *ecma, char column, uint8_t wide_heaps)
{
	static const char heaps[] = "sgb";
	const char *heap = strchr(heaps, column);
	const struct reference *reference = references;

	if (column == '2' || column == '4')
		return column - '0';
	if (heap)
		return wide_heaps >> (heap - heaps) & 1 ? 4 : 2;
	while (reference->column != column)
		reference++;
	for (const char *table = reference->tables; *table; table++) {
		if (ecma->tables[*table - 1].rows >= 1U << (16 - reference->tag_bits))
			return 4;
	}
	return 2;
}

/* Reads a row count for each bit of `present`. */
static void read_row_counts(struct ecma *ecma, struct cursor *c, uint64_t present)
{
	for (unsigned i = 0; i < 64; i++) {
		uint32_t rows = present >> i & 1 ? cursor_u32(c) : 0;
		if (i < ECMA_TABLES && rows)
			ecma->tables[i].rows = rows;
	}
}

/* A PDB has the row counts of its assembly, because they decide the widths of its references. */
static void read_pdb_stream(struct ecma *ecma, struct cursor c)
{
	ecma->pdb_id = cursor_split(&c, 20);
	cursor_u32(&c); /* the entry point */
	uint64_t present = cursor_u64(&c);
	read_row_counts(ecma, &c, present);
}

static bool read_tables(struct ecma *ecma, struct cursor c)
{
	uint8_t wide_heaps = cursor_peek(c, 6, 1);
	uint64_t present = cursor_peek(c, 8, 8);
	bool is_pdb = ecma->pdb_id.len;

	cursor_take(&c, 24);
	read_row_counts(ecma, &c, present);
	for (size_t i = 0; i < (is_pdb ? ARRAY_SIZE(pdb_layouts) : ARRAY_SIZE(layouts)); i++) {
		struct ecma_table *table = &ecma->tables[i + (is_pdb ? FIRST_PDB_TABLE : 0)];
		for (const char *column = is_pdb ? pdb_layouts[i] : layouts[i]; *column;
		     column++, table->columns++)
			table->offsets[table->columns + 1] = table->offsets[table->columns] +
							     column_size(ecma, *column, wide_heaps);
		table->data =
			cursor_split(&c, (size_t)table->rows * table->offsets[table->columns]);
	}
	return !c.failed;
}

bool ecma_open(struct ecma *ecma, struct cursor metadata)
{
	struct cursor c = cursor_at(metadata, 12), tables = cursor_over(NULL, 0);

	*ecma = (struct ecma){
		.strings = tables, .blobs = tables, .guids = tables, .pdb_id = tables
	};
	cursor_take(&c, cursor_u32(&c) + 2UL); /* the version's text, and flags */
	for (unsigned streams = cursor_u16(&c); streams && !c.failed; streams--) {
		struct cursor at = cursor_at(metadata, cursor_u32(&c));
		struct cursor stream = cursor_split(&at, cursor_u32(&c));
		const char *name = cursor_string(&c);
		cursor_take(&c, -c.pos % 4);
		if (strcmp(name, "#~") == 0)
			tables = stream;
		else if (strcmp(name, "#Strings") == 0)
			ecma->strings = stream;
		else if (strcmp(name, "#Blob") == 0)
			ecma->blobs = stream;
		else if (strcmp(name, "#GUID") == 0)
			ecma->guids = stream;
		else if (strcmp(name, "#Pdb") == 0)
			read_pdb_stream(ecma, stream);
	}
	return cursor_peek(metadata, 0, 4) == 0x424a5342 && read_tables(ecma, tables);
}

uint32_t ecma_read_number(struct cursor *c)
{
	uint32_t value = cursor_u8(c);
	int more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;

	value &= more ? 0x3f : 0x7f;
	while (more--)
		value = value << 8 | cursor_u8(c);
	return value;
}

uint32_t ecma_cell(const struct ecma *ecma, unsigned table_number, uint32_t row, unsigned column)
{
	const struct ecma_table *table = &ecma->tables[table_number];
	const uint8_t *offsets = table->offsets;

	return cursor_peek(table->data,
			   (size_t)(row - 1) * offsets[table->columns] + offsets[column],
			   offsets[column + 1] - offsets[column]);
}

struct cursor ecma_blob(const struct ecma *ecma, uint32_t offset)
{
	struct cursor at = cursor_at(ecma->blobs, offset);
	uint32_t len = ecma_read_number(&at);

	return cursor_split(&at, len);
}

static const char *string_cell(const struct ecma *ecma, unsigned table, uint32_t row,
			       unsigned column)
{
	struct cursor c = cursor_at(ecma->strings, ecma_cell(ecma, table, row, column));
	return cursor_string(&c);
}

/* Returns the last row whose `column` is at most `value`, or 0. That column must be sorted. */
static uint32_t last_row_at_most(const struct ecma *ecma, unsigned table, unsigned column,
				 uint32_t value)
{
	uint32_t low = 0;

	for (uint32_t high = ecma->tables[table].rows; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		if (ecma_cell(ecma, table, middle + 1, column) <= value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const char *ecma_assembly_name(const struct ecma *ecma)
{
	return string_cell(ecma, ASSEMBLY, 1, 7);
}

uint32_t ecma_method_count(const struct ecma *ecma)
{
	return ecma->tables[METHOD_DEF].rows;
}

const char *ecma_method_name(const struct ecma *ecma, uint32_t method)
{
	return string_cell(ecma, METHOD_DEF, method, 3);
}

static uint32_t enclosing_type(const struct ecma *ecma, unsigned table, uint32_t row)
{
	if (table == TYPE_REF) {
		uint32_t scope = ecma_cell(ecma, TYPE_REF, row, 0);
		return (scope & 3) == 3 ? scope >> 2 : 0;
	}
	uint32_t nesting = last_row_at_most(ecma, NESTED_CLASS, 0, row);
	return ecma_cell(ecma, NESTED_CLASS, nesting, 0) == row ?
		       ecma_cell(ecma, NESTED_CLASS, nesting, 1) :
		       0;
}

/*
 * Appends a type's name. A `full` name has the enclosing types and escapes, like the runtime's full
 * names. Names in its signatures have neither.
 */
static void put_type_name(const struct ecma *ecma, unsigned table, uint32_t row, bool full,
			  int depth, struct buf *out)
{
	uint32_t outer = full && depth < ECMA_MAX_NESTING ? enclosing_type(ecma, table, row) : 0;
	const char *namespace = string_cell(ecma, table, row, 2);

	if (outer) {
		put_type_name(ecma, table, outer, true, depth + 1, out);
		buf_u8(out, '+');
	}
	buf_bytes(out, namespace, strnlen(namespace, MAX_NAMESPACE));
	buf_text(out, *namespace ? "." : "");
	for (const char *at = string_cell(ecma, table, row, 1); *at && out->len < MAX_TEXT;) {
		size_t plain = strcspn(at, full ? ",[]&*+\\" : "");
		size_t len = plain ? MIN(plain, MAX_TEXT) : 1;
		buf_text(out, plain ? "" : "\\");
		buf_bytes(out, at, len);
		at += len;
	}
}

static void put_type_token(const struct ecma *ecma, struct cursor *c, bool full, struct buf *out)
{
	uint32_t token = ecma_read_number(c);

	c->failed |= (token & 3) > 1;
	if (out)
		put_type_name(ecma, token & 1 ? TYPE_REF : TYPE_DEF, token >> 2, full, 0, out);
}

uint32_t ecma_find_member(const struct ecma *ecma, const char *name)
{
	for (uint32_t row = 1; row <= ecma->tables[MEMBER_REF].rows; row++) {
		if (strcmp(string_cell(ecma, MEMBER_REF, row, 1), name) == 0)
			return MEMBER_REF << 24 | row;
	}
	return 0;
}

void ecma_put_type(const struct ecma *ecma, uint32_t row, struct buf *out)
{
	put_type_name(ecma, TYPE_DEF, row, true, 0, out);
}

void ecma_put_declaring_type(const struct ecma *ecma, uint32_t method, struct buf *out)
{
	put_type_name(ecma, TYPE_DEF, last_row_at_most(ecma, TYPE_DEF, 5, method), true, 0, out);
}

/* An attribute is known by its constructor, which is a MethodDef (2) or a MemberRef. */
static const char *attribute_name(const struct ecma *ecma, uint32_t row)
{
	uint32_t constructor = ecma_cell(ecma, CUSTOM_ATTRIBUTE, row, 1);
	uint32_t type = (constructor & 7) == 2 ?
				last_row_at_most(ecma, TYPE_DEF, 5, constructor >> 3) << 3 :
				ecma_cell(ecma, MEMBER_REF, constructor >> 3, 0);

	return (type & 7) > 1 ? "" :
				string_cell(ecma, type & 1 ? TYPE_REF : TYPE_DEF, type >> 3, 1);
}

static bool owner_has_attribute(const struct ecma *ecma, uint32_t owner, const char *name)
{
	for (uint32_t row = last_row_at_most(ecma, CUSTOM_ATTRIBUTE, 0, owner);
	     row && ecma_cell(ecma, CUSTOM_ATTRIBUTE, row, 0) == owner; row--) {
		if (strcmp(attribute_name(ecma, row), name) == 0)
			return true;
	}
	return false;
}

bool ecma_has_attribute(const struct ecma *ecma, uint32_t method, const char *name)
{
	return owner_has_attribute(ecma, method << 5, name) ||
	       owner_has_attribute(ecma, last_row_at_most(ecma, TYPE_DEF, 5, method) << 5 | 3,
				   name);
}

struct cursor ecma_method_signature(const struct ecma *ecma, uint32_t method)
{
	return ecma_blob(ecma, ecma_cell(ecma, METHOD_DEF, method, 4));
}

struct cursor ecma_locals(const struct ecma *ecma, uint32_t token)
{
	uint32_t row = token - (STAND_ALONE_SIGNATURE << 24);

	if (!token)
		return cursor_over(NULL, 0);

	struct cursor signature = ecma_blob(ecma, ecma_cell(ecma, STAND_ALONE_SIGNATURE, row, 0));

	signature.failed |= !signature.len;
	return signature;
}

static const char *const primitives[] = {
	[0x01] = "Void",
	[0x02] = "Boolean",
	[0x03] = "Char",
	[0x04] = "SByte",
	[0x05] = "Byte",
	[0x06] = "Int16",
	[0x07] = "UInt16",
	[0x08] = "Int32",
	[0x09] = "UInt32",
	[0x0a] = "Int64",
	[0x0b] = "UInt64",
	[0x0c] = "Single",
	[0x0d] = "Double",
	[0x0e] = "String",
	[0x16] = "TypedReference",
	[0x18] = "IntPtr",
	[0x19] = "UIntPtr",
	[0x1c] = "Object",
	[ELEMENT_CANON] = "__Canon",
};

struct printer {
	const struct ecma *ecma;
	struct cursor *c;
	struct buf *out;
	bool as_full_name; /* Write types as full type names, not as in a signature. */
	bool skip_names;   /* The caller only wants to skip the type, so do not look up names. */
	int depth;
};

static void put_type(struct printer *p);

static void put_list(struct printer *p, uint32_t count, const char *brackets)
{
	buf_u8(p->out, brackets[0]);
	for (uint32_t i = 0; i < count && !p->c->failed; i++) {
		if (i)
			buf_u8(p->out, ',');
		put_type(p);
	}
	buf_u8(p->out, brackets[1]);
}

/* Reads the start of a method's signature, up to its return type. */
static uint32_t read_parameter_count(struct cursor *c)
{
	if (cursor_u8(c) & 0x10)
		ecma_read_number(c); /* how many generic parameters */
	return ecma_read_number(c);
}

static void put_method_signature(struct printer *p)
{
	uint32_t parameters = read_parameter_count(p->c);

	put_type(p);
	buf_text(p->out, p->depth ? " *" : "  ");
	put_list(p, parameters, "()");
}

static void put_array_shape(struct printer *p)
{
	uint32_t rank = ecma_read_number(p->c);

	for (int list = 0; list < 2; list++) { /* sizes, then lower bounds */
		for (uint32_t n = ecma_read_number(p->c); n && !p->c->failed; n--)
			ecma_read_number(p->c);
	}
	buf_u8(p->out, '[');
	for (uint32_t i = 1; i < MIN(rank, 32); i++)
		buf_u8(p->out, ',');
	buf_u8(p->out, ']');
}

static void put_type(struct printer *p)
{
	uint8_t element = cursor_u8(p->c);

	p->c->failed |= p->depth > ECMA_MAX_NESTING || p->out->len > MAX_TEXT;
	if (p->c->failed)
		return;
	p->depth++;
	switch (element) {
	case ELEMENT_POINTER:
	case ELEMENT_BYREF:
	case ELEMENT_VECTOR:
		put_type(p);
		buf_text(p->out, element == ELEMENT_VECTOR ? "[]" :
				 element == ELEMENT_BYREF  ? "&" :
							     "*");
		break;
	case ELEMENT_ARRAY:
		put_type(p);
		put_array_shape(p);
		break;
	case ELEMENT_VALUE_TYPE:
	case ELEMENT_CLASS:
		buf_text(p->out, p->as_full_name ? "" : "class ");
		put_type_token(p->ecma, p->c, p->as_full_name, p->skip_names ? NULL : p->out);
		break;
	case ELEMENT_TYPE_PARAMETER:
	case ELEMENT_METHOD_PARAMETER:
		buf_printf(p->out, "%s%u", element == ELEMENT_TYPE_PARAMETER ? "!" : "!!",
			   ecma_read_number(p->c));
		break;
	case ELEMENT_GENERIC:
		put_type(p);
		put_list(p, ecma_read_number(p->c), p->as_full_name ? "[]" : "<>");
		break;
	case ELEMENT_FUNCTION_POINTER:
		buf_text(p->out, "fnptr ");
		put_method_signature(p);
		break;
	case ELEMENT_REQUIRED_MODIFIER:
	case ELEMENT_OPTIONAL_MODIFIER:
		ecma_read_number(p->c);
		put_type(p);
		break;
	case ELEMENT_PINNED:
		put_type(p);
		break;
	default:
		p->c->failed |= element >= ARRAY_SIZE(primitives) || !primitives[element];
		buf_text(p->out, p->as_full_name ? "System." : "class System.");
		buf_text(p->out, p->c->failed ? "" : primitives[element]);
	}
	p->depth--;
}

void ecma_put_signature(const struct ecma *ecma, uint32_t method, struct buf *out)
{
	struct cursor blob = ecma_method_signature(ecma, method);

	put_method_signature(&(struct printer){ .ecma = ecma, .c = &blob, .out = out });
}

void ecma_put_instance(const struct ecma *ecma, struct cursor *c, struct buf *out)
{
	auto_vec struct buf ignored = { 0 };

	put_type(&(struct printer){ .ecma = ecma,
				    .c = c,
				    .out = out ?: &ignored,
				    .as_full_name = true,
				    .skip_names = !out });
}

void ecma_skip_type(struct cursor *c)
{
	ecma_put_instance(NULL, c, NULL);
}

struct cursor ecma_return_type(struct cursor c)
{
	read_parameter_count(&c);
	while (cursor_peek(c, c.pos, 1) == ELEMENT_REQUIRED_MODIFIER ||
	       cursor_peek(c, c.pos, 1) == ELEMENT_OPTIONAL_MODIFIER) {
		cursor_u8(&c);
		ecma_read_number(&c);
	}

	struct cursor start = c;

	ecma_skip_type(&c);
	start.failed = c.failed;
	return cursor_split(&start, c.pos - start.pos);
}
