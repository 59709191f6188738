#include "symbols/ready_to_run.h"

#include "clr/method_name.h"
#include "symbols/debug_info.h"

#define SIGNATURE 0x525452 /* "RTR" */
#define SECTION_IMPORTS 101
#define SECTION_METHOD_ENTRY_POINTS 103
#define SECTION_DEBUG_INFO 105
#define SECTION_INSTANCE_ENTRY_POINTS 109
#define OWNER_IS_INSTANCE (1U << 31)
#define OWNER_IS_RESUMPTION_STUB UINT32_MAX
#define ARRAY_BLOCK 16
#define MAX_IMPORT_TABLES 16
#define FIXUP_RESUMPTION_STUB 0x38
/* The runtime's events give this name to the stubs that it compiles itself. */
#define RESUMPTION_STUB_NAME "IL_STUB_AsyncResume(object, ref byte)"

enum method_flag {
	METHOD_HAS_ARGUMENTS = 0x04,
	METHOD_BY_SLOT = 0x08,
	METHOD_BY_REFERENCE = 0x10,
	METHOD_CONSTRAINED = 0x20,
	METHOD_HAS_OWNER = 0x40,
	METHOD_IN_OTHER_MODULE = 0x80,
	METHOD_IS_ASYNC = 0x100,
};

/*
 * Reads a variable-length integer. The trailing one bits of its first byte count the bytes that
 * follow.
 */
static uint32_t read_integer(struct cursor *c, bool is_signed)
{
	int more = __builtin_ctz(~(uint32_t)cursor_peek(*c, c->pos, 1));

	if (more >= 4) {
		cursor_u8(c);
		return cursor_u32(c);
	}
	int unused = 8 * (3 - more);
	uint32_t bits = (uint32_t)cursor_uint(c, more + 1) << unused;
	return is_signed ? (uint32_t)((int32_t)bits >> (unused + more + 1)) :
			   bits >> (unused + more + 1);
}

static void note_entry_point(struct ready_to_run *image, struct cursor *c, uint32_t owner)
{
	uint32_t value = read_integer(c, false);
	uint32_t index = value >> (value & 1 ? 2 : 1); /* the low bits are about fixups */

	if (!c->failed && index < image->owners.len && !image->owners.at[index])
		image->owners.at[index] = owner;
}

/*
 * Positions `c` at element `index` of a sparse array, or returns false if it is absent. The array
 * is a table of blocks, and each block is a binary tree.
 */
static bool seek_element(struct cursor *c, uint32_t index)
{
	uint32_t header = read_integer(c, false);
	size_t width = 1U << MIN(header & 3, 2);

	if (index >= header >> 2)
		return false;
	*c = cursor_at(*c, c->pos + cursor_peek(*c, c->pos + width * (index / ARRAY_BLOCK), width));
	for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
		size_t node = c->pos;
		uint32_t value = read_integer(c, false);
		if (index & bit && value & 2)
			*c = cursor_at(*c, node + (value >> 2));
		else if (index & bit || !(value & 1))
			return (value & 3) == 0 &&
			       value >> 2 == index % ARRAY_BLOCK; /* a lone leaf */
	}
	return true;
}

/* Reads the signature of a generic instantiation. Returns its MethodDef row, or 0. */
static uint32_t read_instance(const struct ready_to_run *image, struct cursor *c, struct buf *owner)
{
	uint32_t flags = ecma_read_number(c);

	if (flags &
	    (METHOD_BY_SLOT | METHOD_BY_REFERENCE | METHOD_CONSTRAINED | METHOD_IN_OTHER_MODULE))
		return 0;
	if (flags & METHOD_HAS_OWNER)
		ecma_put_instance(&image->ecma, c, owner);
	uint32_t method = ecma_read_number(c);
	for (uint32_t n = flags & METHOD_HAS_ARGUMENTS ? ecma_read_number(c) : 0; n && !c->failed;
	     n--)
		ecma_put_instance(&image->ecma, c, NULL);
	return c->failed ? 0 : method;
}

/*
 * Reads the entry points of generic instantiations. They are in a hash table, whose entries lie
 * together after the buckets. Returns whether any is an async method that the runtime resumes.
 */
static bool read_instances(struct ready_to_run *image, struct cursor table)
{
	uint8_t header = cursor_u8(&table);
	size_t width = 1U << MIN(header & 3, 2), buckets = 1UL << MIN(header >> 2, 31);
	size_t end = 1 + cursor_peek(table, 1 + buckets * width, width);
	bool has_async = false;

	for (struct cursor c = cursor_at(table, 1 + cursor_peek(table, 1, width));
	     c.pos < end && !c.failed;) {
		cursor_u8(&c); /* part of the hash */
		uint32_t place = c.pos;
		place += read_integer(&c, true);
		struct cursor entry = cursor_at(table, place);
		struct cursor flags = entry;
		has_async |= ecma_read_number(&flags) & METHOD_IS_ASYNC;
		if (read_instance(image, &entry, NULL))
			note_entry_point(image, &entry, OWNER_IS_INSTANCE | place);
	}
	return has_async;
}

/* Marks the resumption stubs among one table's imports. `list` has each signature's address. */
static void read_stub_imports(struct ready_to_run *image, struct pe_file *pe, struct cursor list)
{
	auto_vec struct buf bytes = { 0 };
	uint32_t low = UINT32_MAX, high = 0;

	for (struct cursor c = list; c.pos < c.len && !c.failed;) {
		uint32_t rva = cursor_u32(&c);
		low = rva ? MIN(low, rva) : low;
		high = MAX(high, rva);
	}
	/* A stub's signature is its kind and its address. */
	struct cursor signatures =
		pe_load(pe, (struct pe_range){ low, high - low + 1 + sizeof(uint32_t) }, &bytes);
	while (list.pos < list.len && !list.failed) {
		struct cursor c = cursor_at(signatures, cursor_u32(&list) - low);
		if (cursor_u8(&c) != FIXUP_RESUMPTION_STUB)
			continue;
		uint32_t rva = cursor_u32(&c);
		const struct pe_function *stub = pe_function_at(pe, rva);
		if (stub && stub->begin == rva && !image->owners.at[stub - pe->functions.at])
			image->owners.at[stub - pe->functions.at] = OWNER_IS_RESUMPTION_STUB;
	}
}

/*
 * From .NET 11, the runtime resumes an async method through a stub. The stub has no entry point of
 * its own, and only an import of its method refers to it.
 */
static void read_resumption_stubs(struct ready_to_run *image, struct pe_file *pe,
				  struct pe_range section)
{
	auto_vec struct buf table_bytes = { 0 };
	auto_vec struct buf list_bytes = { 0 };
	struct cursor tables = pe_load(pe, section, &table_bytes);

	for (int i = 0; i < MAX_IMPORT_TABLES && tables.pos < tables.len; i++) {
		struct pe_range cells = pe_read_range(&tables);
		cursor_take(&tables, 3); /* Flags, Type */
		uint8_t cell_size = cursor_u8(&tables) ?: sizeof(uint64_t);
		struct pe_range list = { cursor_u32(&tables),
					 cells.size / cell_size * sizeof(uint32_t) };
		cursor_u32(&tables); /* AuxiliaryData */
		if (list.rva && list.size)
			read_stub_imports(image, pe, pe_load(pe, list, &list_bytes));
	}
}

static struct pe_range find_section(struct cursor header, uint32_t type)
{
	if (cursor_u32(&header) != SIGNATURE)
		return (struct pe_range){ 0 };
	cursor_take(&header, 8);
	for (uint32_t n = cursor_u32(&header); n && !header.failed; n--) {
		bool found = cursor_u32(&header) == type;
		struct pe_range range = pe_read_range(&header);
		if (found)
			return range;
	}
	return (struct pe_range){ 0 };
}

void ready_to_run_open(struct ready_to_run *image, struct pe_file *pe)
{
	auto_vec struct buf header_bytes = { 0 };
	auto_vec struct buf method_bytes = { 0 };

	*image = (struct ready_to_run){ 0 };
	if (!ecma_open(&image->ecma, pe_load(pe, pe->metadata, &image->metadata)))
		return;
	pe_function_at(pe, 0); /* loads the table */
	vec_extend(&image->owners, pe->functions.len);
	struct cursor header = pe_load(pe, pe->ready_to_run, &header_bytes);
	image->version = cursor_peek(header, 4, 2);
	image->debug_range = find_section(header, SECTION_DEBUG_INFO);
	struct cursor methods =
		pe_load(pe, find_section(header, SECTION_METHOD_ENTRY_POINTS), &method_bytes);
	for (uint32_t row = 1; row <= ecma_method_count(&image->ecma); row++) {
		struct cursor c = methods;
		if (seek_element(&c, row - 1))
			note_entry_point(image, &c, row);
	}
	struct cursor instances =
		pe_load(pe, find_section(header, SECTION_INSTANCE_ENTRY_POINTS), &image->instances);
	if (read_instances(image, instances))
		read_resumption_stubs(image, pe, find_section(header, SECTION_IMPORTS));
}

void ready_to_run_close(struct ready_to_run *image)
{
	vec_free(&image->metadata);
	vec_free(&image->instances);
	vec_free(&image->owners);
	vec_free(&image->debug_info);
}

const char *ready_to_run_assembly(const struct ready_to_run *image)
{
	return image->owners.len ? ecma_assembly_name(&image->ecma) : "";
}

/*
 * Searches backwards for a function with an entry point. Funclets have none, and follow their
 * method with no gap. A method whose entry we could not read has none either, but methods start on
 * a multiple of 16. So on x86-64 the search gives up at a gap.
 */
const struct pe_function *ready_to_run_body(const struct ready_to_run *image,
					    const struct pe_file *pe,
					    const struct pe_function *function)
{
	for (size_t i = function - pe->functions.at; i < image->owners.len; i--) {
		if (image->owners.at[i])
			return &pe->functions.at[i];
		if (!i ||
		    (pe->functions.at[i - 1].end != pe->functions.at[i].begin && !pe->is_arm64))
			break;
	}
	return function;
}

/* Returns the MethodDef row of a function's method, or 0. `type` is as for read_instance(). */
static uint32_t method_row(const struct ready_to_run *image, size_t index, struct buf *type)
{
	uint32_t owner = index < image->owners.len ? image->owners.at[index] : 0;
	struct cursor c = cursor_at(cursor_over(image->instances.at, image->instances.len),
				    owner & ~OWNER_IS_INSTANCE);

	return owner & OWNER_IS_INSTANCE ? read_instance(image, &c, type) : owner;
}

struct il_map *ready_to_run_il_map(struct ready_to_run *image, const struct pe_file *pe,
				   size_t index)
{
	uint32_t method = method_row(image, index, NULL);

	if (image->debug_range.size)
		pe_load(pe, image->debug_range, &image->debug_info);
	image->debug_range.size = 0;
	struct cursor c = cursor_over(image->debug_info.at, image->debug_info.len);
	if (!method || !seek_element(&c, index))
		return NULL;
	/* Methods with the same information share it, and then the later ones point back. */
	size_t element = c.pos;
	uint32_t back = read_integer(&c, false);
	struct il_map *map =
		debug_info_map(back ? cursor_at(c, element - back) : c, image->version);
	if (map)
		map->token = METHOD_TOKEN | method;
	return map;
}

char *ready_to_run_name(const struct ready_to_run *image, size_t index, bool *is_state_machine)
{
	auto_vec struct buf type = { 0 };
	auto_vec struct buf signature = { 0 };

	if (index < image->owners.len && image->owners.at[index] == OWNER_IS_RESUMPTION_STUB)
		return xstrdup(RESUMPTION_STUB_NAME);
	uint32_t method = method_row(image, index, &type);
	if (!method)
		return NULL;
	if (!type.len)
		ecma_put_declaring_type(&image->ecma, method, &type);
	ecma_put_signature(&image->ecma, method, &signature);
	*is_state_machine =
		clr_is_state_machine(buf_string(&type), ecma_method_name(&image->ecma, method));
	return clr_method_name(buf_string(&type), ecma_method_name(&image->ecma, method),
			       buf_string(&signature));
}
