/* debug_file.h - find the separate file that holds the symbols of a stripped ELF file. */
#pragma once

#include "base/alloc.h"
#include "symbols/elf.h"
#include "symbols/symbol_server.h"

typedef VEC(const char *) directory_list;

/* Where debug files and PDBs are looked for. */
struct symbol_places {
	int root;	   /* the target's root directory, or -1 for our own */
	bool is_recording; /* A file that does not answer is skipped; see base/target_file.h. */
	const directory_list *directories;
	struct symbol_servers *servers; /* or NULL */
};

/*
 * Opens a regular file of the target's, or else of our own, or returns -1. Close it with
 * target_file_close().
 */
int symbol_places_open(const struct symbol_places *places, const char *path, bool in_target);

struct debug_query {
	const char *path;     /* of the stripped file */
	const char *build_id; /* or "" */
	const char *link;     /* its debug link, or NULL */
	uint32_t link_crc;
	struct symbol_places places;
};

/* Starts out zeroed, and stays so if nothing is found. */
struct debug_file {
	struct elf_file *elf;
	int fd;
};

/* Searches for the debug file. It accepts only a file whose build id or CRC matches. */
void debug_file_find(const struct debug_query *query, struct debug_file *ret);
void debug_file_close(struct debug_file *file);
