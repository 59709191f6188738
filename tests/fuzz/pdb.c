/* A portable PDB: its sequence points, documents and embedded source. The same bytes are also read
 * as the runtime's debug information. */
#include "symbols/pdb.h"
#include "fuzz.h"
#include "symbols/debug_info.h"

#define METHODS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_vec struct buf bytes = { 0 };
	struct pdb *pdb = NULL;

	il_map_free(debug_info_map(cursor_over(data, size), 9 + size % 10));
	buf_bytes(&bytes, data, size);
	error_free(pdb_open(&bytes, &pdb));
	for (uint32_t row = 0; pdb && row < METHODS; row++) {
		struct pdb_line line = pdb_find_line(pdb, METHOD_TOKEN + row, size % 97);
		auto_free char *path = pdb_document_path(pdb, row % 2 ? line.document : row / 2);
		auto_vec struct buf source = { 0 };

		free(pdb_document_hash(pdb, line.document));
		if (path && row < 8)
			pdb_embedded_source(pdb, path, &source);
	}
	pdb_free(pdb);
	return 0;
}
