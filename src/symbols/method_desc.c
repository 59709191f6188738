#include "symbols/method_desc.h"

#include "clr/method_name.h"
#include "symbols/ecma.h"
#include "symbols/pe.h"

#define METHOD_DEF 0x06000000
#define PAGE (4 * KIB)
#define FARTHEST_START (64 * KIB)
#define FARTHEST_HEADER (1UL << 32)
#define LARGEST_METHOD (4 * MIB)
#define MAX_PARTS 1024

/* The layout of a MethodDesc, its MethodDescChunk and its MethodTable, in .NET 8 to 10. */
enum {
	TOKEN_BITS = 12,
	CHUNK_HEADER_SIZE = 24,
	CHUNK_TOKEN_RANGE = 18,
	KIND_MASK = 7,
	KIND_DYNAMIC = 7,
	TYPE_MODULE = 24,
	TYPE_IS_GENERIC = 0x30,
};

bool method_desc_identify(struct process_memory *memory, struct method *method)
{
	struct {
		uint16_t token_remainder;
		uint8_t chunk_index, unused;
		uint16_t slot, flags;
	} descriptor;
	uint64_t type;
	uint32_t type_flags;
	uint16_t range;

	if (!process_memory_read(memory, method->id, &descriptor, sizeof(descriptor)) ||
	    (descriptor.flags & KIND_MASK) == KIND_DYNAMIC)
		return false;
	uint64_t chunk = method->id - CHUNK_HEADER_SIZE - 8UL * descriptor.chunk_index;
	if (!process_memory_read(memory, chunk, &type, sizeof(type)) ||
	    !process_memory_read(memory, chunk + CHUNK_TOKEN_RANGE, &range, sizeof(range)) ||
	    !process_memory_read(memory, type, &type_flags, sizeof(type_flags)) ||
	    type_flags & TYPE_IS_GENERIC)
		return false;
	uint32_t mask = (1 << TOKEN_BITS) - 1;
	method->token =
		METHOD_DEF | (range & mask) << TOKEN_BITS | (descriptor.token_remainder & mask);
	return process_memory_read(memory, type + TYPE_MODULE, &method->module_id,
				   sizeof(uint64_t));
}

/*
 * Sets the method's `id` and `size` if `header` looks like the code header for `method->start`. The
 * id is the last of the header's pointers, and the count of parts follows it; see find_part_table()
 * in methods.c.
 */
static bool read_header(struct process_memory *memory, uint64_t header, struct method *method)
{
	uint64_t words[6];
	uint32_t first, last;

	if (!process_memory_read(memory, header, words, sizeof(words)))
		return false;
	for (size_t i = 1; i < ARRAY_SIZE(words); i++) {
		uint32_t count = (uint32_t)words[i];
		uint64_t rows = header + i * sizeof(*words) + sizeof(count);
		if (count - 1 >= MAX_PARTS || !words[i - 1] ||
		    !process_memory_read(memory, rows, &first, sizeof(first)) ||
		    !process_memory_read(memory, rows + 12UL * count - 8, &last, sizeof(last)) ||
		    last <= first || last - first > LARGEST_METHOD ||
		    (method->start - first) % PAGE)
			continue;
		method->id = words[i - 1];
		method->size = last - first;
		return true;
	}
	return false;
}

bool method_desc_locate(struct process_memory *memory, uint64_t address, struct method *method)
{
	uint64_t words[PAGE / sizeof(uint64_t)];

	for (uint64_t page = address & -PAGE;
	     page + FARTHEST_START > address && process_memory_read(memory, page, words, PAGE);
	     page -= PAGE) {
		for (size_t i = ARRAY_SIZE(words); i--;) {
			method->start = page + (i + 1) * sizeof(*words);
			if (method->start <= address && words[i] % 4 == 0 &&
			    words[i] - address + FARTHEST_HEADER < 2 * FARTHEST_HEADER &&
			    read_header(memory, words[i], method))
				return address - method->start < method->size;
		}
	}
	return false;
}

char *method_desc_name(int fd, uint32_t token)
{
	auto_vec struct buf metadata = { 0 };
	auto_vec struct buf type = { 0 };
	auto_vec struct buf signature = { 0 };
	uint32_t row = token - METHOD_DEF;
	struct pe_file pe;
	struct ecma ecma;

	bool has_metadata =
		pe_open(&pe, fd, 0) && ecma_open(&ecma, pe_load(&pe, pe.metadata, &metadata));
	pe_close(&pe);
	if (!has_metadata || !row || row > ecma_method_count(&ecma))
		return NULL;
	ecma_put_declaring_type(&ecma, row, &type);
	ecma_put_signature(&ecma, row, &signature);
	return clr_method_name(buf_string(&type), ecma_method_name(&ecma, row),
			       buf_string(&signature));
}
