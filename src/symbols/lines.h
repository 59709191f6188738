/*
 * lines.h - turn an offset in a method's IL, or in a native function, into a source line.
 *
 * Where there is no PDB or DWARF, the location keeps the offset, so that a report can try again.
 * Libraries get neither: their time counts for the user's line that has called them.
 */
#pragma once

#include "symbols/il_body.h"
#include "symbols/pdb_search.h"

/* Set `frames`, and zero the rest. */
struct lines {
	struct frames *frames;
	VEC(struct open_pdb) pdbs; /* by the index of a reference */
	size_t bytes;
};

struct open_pdb {
	bool is_searched;
	bool has_tried_bodies;
	struct il_bodies bodies;
	struct pdb *pdb;
	struct map documents; /* from a row to its `const struct document *` */
};

/* `place` has a function, an offset and a token, and its `pdb` is the query's reference. */
const struct location *lines_of_managed(struct lines *lines, const struct pdb_query *query,
					struct location place);
/* Replaces `out` by the IL of a method of the query's assembly, or by nothing. Returns the
 * assembly's token for Lock.EnterScope(), or 0. */
uint32_t lines_read_il(struct lines *lines, const struct pdb_query *query, uint32_t token,
		       struct buf *out);
/* `place` has a function and an offset. `elf` has the DWARF of its module, or is NULL. */
const struct location *lines_of_native(struct lines *lines, struct elf_file *elf,
				       struct location place);
void lines_deinit(struct lines *lines);
