/* pe_debug.h - what an assembly's debug directory says of its PDB. */
#pragma once

#include "symbols/pe.h"
#include "trace/frame.h"

struct pe_debug {
	char id[PDB_ID_LENGTH + 1]; /* "" if the assembly has no PDB */
	char *path;		    /* where the compiler wrote the PDB */
	char *checksum;		    /* as in "SHA256:HEX", or "" */
	struct pe_range embedded;   /* Its size is 0 unless the assembly holds the PDB. */
};

#define auto_pe_debug __attribute__((cleanup(pe_debug_deinit)))
void pe_debug_read(const struct pe_file *pe, struct pe_debug *ret);
/* Appends the embedded PDB to `out`. Returns false if it is damaged or larger than `limit`. */
bool pe_debug_extract(const struct pe_file *pe, const struct pe_debug *debug, size_t limit,
		      struct buf *out);
void pe_debug_deinit(struct pe_debug *debug);
