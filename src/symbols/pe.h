/* pe.h - the PE container of a ReadyToRun image: its sections and its table of functions. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "symbols/read_cache.h"

#define PE_HEADER_SIZE 1024

/* An address relative to the image's base, and a size. */
struct pe_range {
	uint32_t rva, size;
};

struct pe_section {
	uint32_t rva, size, offset;
};

/* A method's main body, or one of its funclets (a catch, finally or filter). */
struct pe_function {
	uint32_t begin, end, unwind_info;
};

struct pe_file {
	int fd;		/* borrowed */
	uint64_t start; /* the image's offset in the file; not 0 inside a single-file app */
	uint64_t end;
	struct read_cache *cache; /* borrowed, or NULL */
	bool is_arm64;
	VEC(struct pe_section) sections;
	struct pe_range exceptions, debug, metadata, ready_to_run;
	VEC(struct pe_function) functions; /* loaded on first use */
	/* For each KiB of the image, the number of `functions` that begin before it. */
	VEC(uint32_t) first_of_page;
};

/* Opens the image at offset `start` of `fd`. Returns false if there is no PE header there. */
bool pe_open(struct pe_file *pe, int fd, uint64_t start);
/* Fills in the sections, or none, from an image's first bytes, and returns its CLR header's range.
 */
struct pe_range pe_parse_headers(struct pe_file *pe, struct cursor headers);
/* Looks backwards through a single-file app for the image that holds `offset`. */
bool pe_open_around(struct pe_file *pe, int fd, uint64_t offset);
void pe_close(struct pe_file *pe);

bool pe_rva(const struct pe_file *pe, uint64_t offset, uint32_t *ret);
bool pe_read(const struct pe_file *pe, uint32_t rva, void *out, size_t len);
/*
 * Reads `range` into `out`, replacing its contents. Returns a cursor over them, empty on failure.
 */
struct cursor pe_load(const struct pe_file *pe, struct pe_range range, struct buf *out);
/* Returns the element of `pe->functions` that contains `rva`, or NULL. */
const struct pe_function *pe_function_at(struct pe_file *pe, uint32_t rva);

static inline struct pe_range pe_read_range(struct cursor *c)
{
	uint64_t both = cursor_u64(c);
	return (struct pe_range){ (uint32_t)both, (uint32_t)(both >> 32) };
}
