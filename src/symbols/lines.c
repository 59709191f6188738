#include "symbols/lines.h"

#include <fcntl.h>

#include "base/text.h"

/* Where the sources of .NET's own libraries were when they were built. */
#define FRAMEWORK_SOURCES "/_/src/"

/* This keeps the number of open assemblies under 512. */
#define COST_OF_OPEN_FILE (MAX_PDB_BYTES / 512)

static void close_pdb(struct open_pdb *open)
{
	pdb_free(open->pdb);
	map_clear(&open->documents);
	il_bodies_close(&open->bodies);
	*open = (struct open_pdb){ .is_searched = open->is_searched && !open->pdb };
}

static struct open_pdb *find_pdb(struct lines *lines, const struct pdb_query *query)
{
	struct open_pdb *open = vec_slot(&lines->pdbs, query->reference->index);

	if (open->is_searched)
		return open;
	/* An agent sees programs come and go. Those that still run have theirs opened again. */
	if (lines->bytes > MAX_PDB_BYTES) {
		vec_each(other, &lines->pdbs)
			close_pdb(other);
		lines->bytes = 0;
	}
	open->is_searched = true;
	open->pdb = pdb_search(query);
	lines->bytes += open->pdb ? open->pdb->bytes.len : 0;
	return open;
}

static const struct document *document_of(struct lines *lines, struct open_pdb *open,
					  const struct pdb_reference *reference, uint32_t row)
{
	const struct document **document = map_intern_id(&open->documents, row, sizeof(*document));

	if (*document)
		return *document;
	auto_free char *path = pdb_document_path(open->pdb, row);
	auto_free char *hash = pdb_document_hash(open->pdb, row);
	return *document = frames_document(
		       lines->frames,
		       &(struct document){ .path = path, .hash = hash, .pdb = reference });
}

static const struct location *at_line(struct lines *lines, struct location place,
				      const struct document *document, uint32_t line)
{
	return frames_location(lines->frames, &(struct location){ .function = place.function,
								  .document = document,
								  .line = document ? line : 0,
								  .call = place.call,
								  .inlined = place.inlined });
}

const struct location *lines_of_managed(struct lines *lines, const struct pdb_query *query,
					struct location place)
{
	struct open_pdb *open = find_pdb(lines, query);

	if (!open->pdb)
		return frames_location(lines->frames, &place);
	struct pdb_line found = pdb_find_line(open->pdb, place.token, place.offset - 1);
	return at_line(lines, place,
		       found.line ? document_of(lines, open, query->reference, found.document) :
				    NULL,
		       found.line);
}

uint32_t lines_read_il(struct lines *lines, const struct pdb_query *query, uint32_t token,
		       struct buf *out)
{
	struct open_pdb *open = find_pdb(lines, query);

	if (!open->has_tried_bodies) {
		open->has_tried_bodies = true;
		il_bodies_open(&open->bodies,
			       query->pe ? fcntl(query->pe->fd, F_DUPFD_CLOEXEC, 0) :
					   pdb_search_assembly(query),
			       query->pe ? query->pe->start : 0, query->reference->id);
		lines->bytes += open->bodies.is_open ? COST_OF_OPEN_FILE : 0;
	}
	il_bodies_read(&open->bodies, token, out);
	return open->bodies.enter_scope;
}

const struct location *lines_of_native(struct lines *lines, struct elf_file *elf,
				       struct location place)
{
	struct dwarf_lines *dwarf = elf ? elf_file_lines(elf) : NULL;
	uint32_t line = 0;

	if (!dwarf)
		return frames_location(lines->frames, &place);
	auto_free char *path =
		dwarf_lines_find(dwarf, place.function->offset + place.offset - 1UL, &line);
	bool is_users = path && !text_starts(path, FRAMEWORK_SOURCES);
	return at_line(lines, place,
		       is_users ? frames_document(lines->frames,
						  &(struct document){ .path = path, .hash = "" }) :
				  NULL,
		       line);
}

void lines_deinit(struct lines *lines)
{
	vec_each(open, &lines->pdbs)
		close_pdb(open);
	vec_free(&lines->pdbs);
}
