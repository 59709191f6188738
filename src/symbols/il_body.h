/*
 * il_body.h - correct the JIT's map with the method's IL.
 *
 * The optimiser often merges a statement into the next one, or leaves its code in the range of the
 * one before. A return address shows that the code makes a call, and the IL shows which statement
 * can do that.
 */
#pragma once

#include "symbols/il_map.h"
#include "symbols/pe.h"

/* The IL of one assembly's methods. A zeroed struct has none. */
struct il_bodies {
	struct pe_file pe; /* It owns its descriptor. */
	bool is_open;
	VEC(uint32_t) addresses; /* by MethodDef row, from 0 */
	uint32_t enter_scope;	 /* the token of Lock.EnterScope(), or 0 */
};

/* Takes over `fd`, and opens the assembly at `start` in it if that has the PDB `pdb_id`. */
void il_bodies_open(struct il_bodies *bodies, int fd, uint64_t start, const char *pdb_id);
/* Replaces `out` by the method's instructions, or by nothing if they cannot be read. */
void il_bodies_read(const struct il_bodies *bodies, uint32_t token, struct buf *out);
void il_bodies_close(struct il_bodies *bodies);

/*
 * Returns the IL offset for the code of the range `index`, or -1. `is_call` says that the address
 * is one to which a call returns. `il` may be empty.
 */
int32_t il_offset_of_range(const struct il_map *map, uint32_t index, bool is_call,
			   struct cursor il);
