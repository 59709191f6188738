/* pdb_search.h - find and open the PDB of an assembly. docs/lines.md lists the places. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/pdb.h"
#include "symbols/pe.h"

struct pdb_query {
	struct pdb_reference *reference;
	const struct pe_file *pe; /* the assembly, if it is open; else NULL */
	const char *executable;	  /* the path of the target's program, or NULL */
	struct symbol_places places;
};

/*
 * Returns the PDB, or NULL. It accepts only a file with the right id, and sets the reference's
 * `is_found` and `problem`.
 */
struct pdb *pdb_search(const struct pdb_query *query);
/* Opens the target's assembly, or returns -1. Close it with target_file_close(). */
int pdb_search_assembly(const struct pdb_query *query);
/* Returns the checksum that the assembly at `path` has for its PDB `id`, or "". The caller frees
 * it. */
char *pdb_search_checksum(const struct symbol_places *places, const char *path, const char *id);
