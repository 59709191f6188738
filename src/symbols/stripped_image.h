/*
 * stripped_image.h - what can be read of a stripped library without symbols: its functions, the
 * pointers in its data, and which function calls or refers to what.
 */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "symbols/elf.h"

#define NO_FUNCTION UINT32_MAX

/* A pointer that the loader sets: `place` will hold `target`. Both are the file's own addresses. */
struct relocation {
	uint64_t place, target;
};

/* Lists of functions, one for each function. List `i` is from `first[i]` to before `first[i + 1]`.
 */
struct call_lists {
	uint32_t *first, *functions;
};

struct stripped_image {
	struct elf_file *elf;
	const uint64_t *starts; /* A function's number is its index here. */
	uint32_t count;
	VEC(struct relocation) pointers; /* sorted by place */
	struct call_lists callees, callers;
	/* The reads of the section that stripped_image_open() was told to watch. x86-64 only. */
	VEC(struct reference) references;

	uint64_t text_address;
	struct buf text;
	struct loaded_section {
		uint64_t address;
		struct buf bytes;
	} strings[2];
};

struct reference {
	uint32_t function;
	uint64_t address;
};

/* Returns the section's address and sets `*size`, or returns 0 if there is none of that name. */
uint64_t stripped_image_section(struct elf_file *elf, const char *name, uint64_t *size);
/* Returns whether the file exports or imports a symbol of that name. */
bool stripped_image_mentions(struct elf_file *elf, const char *symbol);
void stripped_image_open(struct stripped_image *image, struct elf_file *elf,
			 const char *watched_section);
void stripped_image_close(struct stripped_image *image);

/* Returns the function that starts exactly at `address`, or NO_FUNCTION. */
uint32_t stripped_image_function(const struct stripped_image *image, uint64_t address);
/* Returns a function's code, with any padding that follows it. */
struct cursor stripped_image_code(const struct stripped_image *image, uint32_t function);
/* Returns what the pointer at `place` points to, or 0 if there is none. */
uint64_t stripped_image_pointer(const struct stripped_image *image, uint64_t place);
/* Returns the constant string at `address`, or "". */
const char *stripped_image_string(const struct stripped_image *image, uint64_t address);

#define call_lists_each(other, lists, function)                                     \
	for (const uint32_t *other = (lists)->functions + (lists)->first[function]; \
	     (other) < (lists)->functions + (lists)->first[(function) + 1]; (other)++)
