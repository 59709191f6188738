#include "symbols/pe.h"

#include "base/file.h"

#define MAX_PART (256 * MIB)
#define PE32_PLUS 0x20b
#define DIRECTORY_EXCEPTIONS 3
#define DIRECTORY_DEBUG 6
#define DIRECTORY_CLR 14
/* ReadyToRun images for Linux have their machine number XORed with this. */
#define LINUX_MACHINE 0x7b79
#define MACHINE_ARM64 0xaa64
#define BUNDLE_ALIGNMENT 16

static void read_clr_header(struct pe_file *pe, struct pe_range range)
{
	uint8_t bytes[72] = { 0 };
	struct cursor c = cursor_over(bytes, sizeof(bytes));

	if (!range.rva || !pe_read(pe, range.rva, bytes, sizeof(bytes)))
		return;
	c = cursor_at(c, 8);
	pe->metadata = pe_read_range(&c);
	c = cursor_at(c, 64);
	pe->ready_to_run = pe_read_range(&c);
}

struct pe_range pe_parse_headers(struct pe_file *pe, struct cursor c)
{
	c.failed |= cursor_peek(c, 0, 2) != 0x5a4d; /* "MZ" */
	c = cursor_at(c, cursor_peek(c, 0x3c, 4));
	if (cursor_u32(&c) != 0x4550) /* "PE" */
		return (struct pe_range){ 0 };
	pe->is_arm64 = (cursor_u16(&c) ^ LINUX_MACHINE) == MACHINE_ARM64;
	unsigned sections = cursor_u16(&c);
	cursor_take(&c, 12);
	struct cursor optional = cursor_split(&c, (uint16_t)cursor_u32(&c));
	size_t directories = cursor_u16(&optional) == PE32_PLUS ? 112 : 96;
	for (; sections && !c.failed; sections--) {
		struct cursor row = cursor_split(&c, 40);
		struct pe_section section = { cursor_peek(row, 12, 4), cursor_peek(row, 16, 4),
					      cursor_peek(row, 20, 4) };
		vec_push(&pe->sections, section);
		pe->end = MAX(pe->end, pe->start + section.offset + section.size);
	}
	optional = cursor_at(optional, directories + 8UL * DIRECTORY_EXCEPTIONS);
	pe->exceptions = pe_read_range(&optional);
	optional = cursor_at(optional, directories + 8UL * DIRECTORY_DEBUG);
	pe->debug = pe_read_range(&optional);
	optional = cursor_at(optional, directories + 8UL * DIRECTORY_CLR);

	struct pe_range clr_header = pe_read_range(&optional);

	if (c.failed || optional.failed)
		pe_close(pe);
	return clr_header;
}

bool pe_open(struct pe_file *pe, int fd, uint64_t start)
{
	uint8_t bytes[PE_HEADER_SIZE];

	*pe = (struct pe_file){ .fd = fd, .start = start };
	if (file_read_at(fd, bytes, sizeof(bytes), start))
		read_clr_header(pe, pe_parse_headers(pe, cursor_over(bytes, sizeof(bytes))));
	return pe->sections.len;
}

bool pe_open_around(struct pe_file *pe, int fd, uint64_t offset)
{
	uint8_t chunk[64 * KIB];

	for (uint64_t end = offset & -BUNDLE_ALIGNMENT; end && offset - end < MAX_PART;) {
		size_t len = MIN(end, sizeof(chunk));
		end -= len;
		if (!file_read_at(fd, chunk, len, end))
			return false;
		for (size_t at = len; at;) {
			at -= BUNDLE_ALIGNMENT;
			if (memcmp(chunk + at, "MZ", 2) != 0 || !pe_open(pe, fd, end + at))
				continue;
			if (offset < pe->end)
				return true;
			pe_close(pe); /* it is a resource inside the image that we want */
		}
	}
	return false;
}

void pe_close(struct pe_file *pe)
{
	vec_free(&pe->sections);
	vec_free(&pe->functions);
	vec_free(&pe->first_of_page);
}

bool pe_rva(const struct pe_file *pe, uint64_t offset, uint32_t *ret)
{
	vec_each(section, &pe->sections) {
		uint64_t within = offset - pe->start - section->offset;
		if (within < section->size) {
			*ret = section->rva + within;
			return true;
		}
	}
	return false;
}

bool pe_read(const struct pe_file *pe, uint32_t rva, void *out, size_t len)
{
	vec_each(section, &pe->sections) {
		uint32_t within = rva - section->rva;
		if (within < section->size && len <= section->size - within)
			return read_cache_read(pe->cache, pe->fd, out, len,
					       pe->start + section->offset + within);
	}
	return false;
}

struct cursor pe_load(const struct pe_file *pe, struct pe_range range, struct buf *out)
{
	uint8_t last;

	out->len = 0;
	/* Check that the last byte exists before allocating room for the range. */
	if (range.size > MAX_PART || !pe_read(pe, range.rva + range.size - 1, &last, 1) ||
	    !pe_read(pe, range.rva, buf_extend(out, range.size), range.size))
		out->len = 0;
	return cursor_over(out->at, out->len);
}

/*
 * Returns an arm64 function's length in bytes. Its row has no end address; its unwind data has the
 * length, in instructions.
 */
static uint32_t arm64_length(const struct pe_file *pe, uint32_t unwind)
{
	uint32_t header = 0;

	if (unwind & 3)
		return (unwind >> 2 & 0x7ff) * 4;
	pe_read(pe, unwind, &header, sizeof(header));
	return (header & 0x3ffff) * 4;
}

static void load_functions(struct pe_file *pe)
{
	auto_vec struct buf bytes = { 0 };
	struct cursor c = pe_load(pe, pe->exceptions, &bytes);

	pe->exceptions.size = 0;
	vec_reserve(&pe->functions, c.len / (pe->is_arm64 ? 8 : 12));
	while (cursor_left(&c) >= (pe->is_arm64 ? 8 : 12)) {
		struct pe_function function = { .begin = cursor_u32(&c) };
		function.end = pe->is_arm64 ? 0 : cursor_u32(&c);
		function.unwind_info = cursor_u32(&c);
		while (pe->first_of_page.len <= MIN(function.begin, MAX_PART) / KIB)
			vec_push(&pe->first_of_page, pe->functions.len);
		vec_push(&pe->functions, function);
	}
}

const struct pe_function *pe_function_at(struct pe_file *pe, uint32_t rva)
{
	if (pe->exceptions.size)
		load_functions(pe);
	size_t pages = pe->first_of_page.len, page = MIN(rva / KIB, pages - 1);
	size_t low = pages ? pe->first_of_page.at[page] : 0;
	for (size_t high = page + 1 < pages ? pe->first_of_page.at[page + 1] : pe->functions.len;
	     low < high;) {
		size_t middle = (low + high) / 2;
		if (pe->functions.at[middle].begin <= rva)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	struct pe_function *function = &pe->functions.at[low - 1];
	if (!function->end)
		function->end = function->begin + arm64_length(pe, function->unwind_info);
	return rva < function->end ? function : NULL;
}
