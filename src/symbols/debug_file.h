/* debug_file.h - find the separate file that holds the symbols of a stripped ELF file. */
#pragma once

#include "base/alloc.h"
#include "symbols/elf.h"

typedef VEC(const char *) directory_list;

struct debug_query {
	const char *path;     /* of the stripped file */
	const char *build_id; /* or "" */
	const char *link;     /* its debug link, or NULL */
	uint32_t link_crc;
	int root;	   /* the target's root directory, or -1 */
	bool is_recording; /* A file that does not answer is skipped; see base/target_file.h. */
	const directory_list *directories;
};

/* Starts out zeroed, and stays so if nothing is found. */
struct debug_file {
	struct elf_file *elf;
	int fd;
};

/* Searches for the debug file. It accepts only a file whose build id or CRC matches. */
void debug_file_find(const struct debug_query *query, struct debug_file *ret);
void debug_file_close(struct debug_file *file);
