/* pdb.h - read lines and embedded source from a portable PDB. */
#pragma once

#include "base/error.h"
#include "symbols/ecma.h"
#include "trace/frame.h"

#define MAX_PDB_BYTES (256 * MIB)
#define MAX_SOURCE_BYTES (64 * MIB)

struct pdb {
	struct buf bytes;
	struct ecma ecma;
	char id[PDB_ID_LENGTH + 1];
};

struct pdb_line {
	uint32_t document; /* its row */
	uint32_t line;
};

/* Parses a PDB, and takes over `bytes`. The error is a clause, such as "it is cut short". */
struct error *pdb_open(struct buf *bytes, struct pdb **ret);
void pdb_free(struct pdb *pdb);
/* Writes a GUID in hex, as symbol servers do. */
void pdb_format_id(const uint8_t guid[16], char ret[PDB_ID_LENGTH + 1]);

/*
 * The compiler gives the statement `lock` no line if it takes a System.Threading.Lock. With this
 * bit in its offset, that line is inferred from the lines around it. Traces store this bit.
 */
#define IL_LOCK_STATEMENT (1 << 30)

/* Returns the line of the statement at `il_offset`. Its `line` is 0 if the method has none. */
struct pdb_line pdb_find_line(const struct pdb *pdb, uint32_t token, uint32_t il_offset);
/* These two return text that the caller frees. A hash is in hex. */
char *pdb_document_path(const struct pdb *pdb, uint32_t document);
char *pdb_document_hash(const struct pdb *pdb, uint32_t document);
/* Appends the text of the document at `path` to `out`. Returns false unless the PDB embeds it. */
bool pdb_embedded_source(const struct pdb *pdb, const char *path, struct buf *out);
