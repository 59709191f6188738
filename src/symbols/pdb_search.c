#include "symbols/pdb_search.h"

#include "base/file.h"
#include "base/log.h"
#include "base/target_file.h"
#include "base/text.h"
#include "symbols/bundle.h"
#include "symbols/pe_debug.h"

struct search {
	const struct pdb_query *query;
	struct pdb *found;
	char *problem; /* the first */
};

/* Takes over `bytes` and `err`, which is why the file could not be read, or NULL. */
static void try_bytes(struct search *s, const char *path, struct buf *bytes, struct error *err)
{
	const struct pdb_reference *wanted = s->query->reference;
	struct pdb *pdb = NULL;

	err = err ?: pdb_open(bytes, &pdb);
	if (pdb && strcmp(pdb->id, wanted->id) != 0)
		err = error_new("it is from another build. Its id is %s, and the assembly's is %s",
				pdb->id, wanted->id);
	auto_free char *why = err ? error_text(err) : NULL;
	log_debug(DEBUG_SYMBOLS, "the PDB %s %s%s", path, why ? "is refused: " : "matches",
		  why ?: "");
	if (err && !s->problem)
		s->problem = xasprintf("%s is refused: %s.", path, why);
	if (err)
		pdb_free(pdb);
	else
		s->found = pdb;
	error_free(err);
}

static void try_file(struct search *s, const char *path, bool in_target)
{
	auto_vec struct buf bytes = { 0 };
	auto_close_target_file int fd =
		s->found || !path ? -1 : symbol_places_open(&s->query->places, path, in_target);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return;
	struct error *err = NULL;
	if ((size_t)st.st_size > MAX_PDB_BYTES)
		err = error_new("it has %ld bytes, and the limit is %zu", st.st_size,
				MAX_PDB_BYTES);
	else if (!file_read_at(fd, buf_extend(&bytes, st.st_size), st.st_size, 0))
		err = error_new("it cannot be read");
	try_bytes(s, path, &bytes, err);
}

static void try_beside(struct search *s, const char *neighbour)
{
	auto_free char *path = xasprintf("%.*s%s", (int)(text_basename(neighbour) - neighbour),
					 neighbour, s->query->reference->name);

	if (*neighbour == '/')
		try_file(s, path, true);
}

static void try_embedded(struct search *s, const struct pe_file *pe)
{
	auto_pe_debug struct pe_debug debug;
	auto_vec struct buf bytes = { 0 };

	pe_debug_read(pe, &debug);
	if (s->found || !debug.embedded.size)
		return;
	auto_free char *name = xasprintf("The PDB in %s", s->query->reference->assembly);
	try_bytes(s, name, &bytes,
		  pe_debug_extract(pe, &debug, MAX_PDB_BYTES, &bytes) ?
			  NULL :
			  error_new("it is damaged, or has over %zu bytes", MAX_PDB_BYTES));
}

/* Takes over `fd`. */
static void try_assembly(struct search *s, int fd)
{
	auto_close_target_file int owned = fd;
	struct pe_file pe;

	if (owned < 0 || !pe_open(&pe, owned, 0))
		return;
	try_embedded(s, &pe);
	pe_close(&pe);
}

int pdb_search_assembly(const struct pdb_query *query)
{
	int fd = symbol_places_open(&query->places, query->reference->assembly, true);
	/* An assembly that is not on the disk may be inside a single-file app. */
	auto_close_target_file int program =
		fd < 0 && query->executable ?
			symbol_places_open(&query->places, query->executable, true) :
			-1;

	return program < 0 ? fd :
			     bundle_extract(program, text_basename(query->reference->assembly));
}

static void search_target(struct search *s)
{
	const struct pdb_query *query = s->query;
	const char *assembly = query->reference->assembly;

	if (query->pe)
		try_embedded(s, query->pe);
	try_beside(s, assembly);
	if (query->executable)
		try_beside(s, query->executable);
	if (!query->pe && !s->found)
		try_assembly(s, pdb_search_assembly(query));
}

static void search_directory(struct search *s, const char *directory, const char *key)
{
	const struct pdb_reference *wanted = s->query->reference;
	auto_free char *plain = xasprintf("%s/%s", directory, wanted->name);
	auto_free char *by_key = key ? xasprintf("%s/%s", directory, key) : NULL;
	auto_free char *assembly = xasprintf("%s/%s", directory, text_basename(wanted->assembly));

	try_file(s, plain, false);
	try_file(s, by_key, false);
	if (!s->found)
		try_assembly(s, symbol_places_open(&s->query->places, assembly, false));
}

struct pdb *pdb_search(const struct pdb_query *query)
{
	struct pdb_reference *reference = query->reference;
	auto_free char *key = symbol_key_of_pdb(reference->name, reference->id);
	struct search s = { .query = query };

	/* What the user has named comes first, so that its problem is the one that is reported. */
	vec_each(directory, query->places.directories)
		search_directory(&s, *directory, key);
	if (!s.found)
		search_target(&s);
	auto_free char *fetched =
		s.found ? NULL :
			  symbol_servers_fetch(query->places.servers, key, reference->checksum);
	try_file(&s, fetched, false);
	reference->is_found |= s.found != NULL;
	if (s.found || s.problem) {
		free(reference->problem);
		reference->problem = s.found ? NULL : xstrdup(s.problem);
	}
	free(s.problem);
	return s.found;
}

char *pdb_search_checksum(const struct symbol_places *places, const char *path, const char *id)
{
	auto_close_target_file int fd = symbol_places_open(places, path, true);
	auto_pe_debug struct pe_debug debug = { 0 };
	struct pe_file pe;

	if (fd < 0 || !pe_open(&pe, fd, 0))
		return xstrdup("");
	pe_debug_read(&pe, &debug);
	pe_close(&pe);
	return xstrdup(strcmp(debug.id, id) == 0 ? debug.checksum : "");
}
