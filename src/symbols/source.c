#include "symbols/source.h"

#include <sha1.h>
#include <sha2.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/pdb_search.h"

struct search {
	const struct document *document;
	const struct symbol_places *places;
	struct source found;
};

static bool has_hash(const struct buf *bytes, const char *hash)
{
	char own[SHA256_DIGEST_STRING_LENGTH];

	(strlen(hash) + 1 == SHA1_DIGEST_STRING_LENGTH ? SHA1Data : SHA256Data)(bytes->at,
										bytes->len, own);
	return strcmp(own, hash) == 0;
}

/* Git changes line ends on checking out, which moves no line. */
static bool has_hash_with_line_end(const struct buf *bytes, const char *hash, const char *line_end)
{
	auto_vec struct buf changed = { 0 };

	for (size_t i = 0; i < bytes->len; i++) {
		if (bytes->at[i] == '\n')
			buf_text(&changed, line_end);
		else if (bytes->at[i] != '\r' || i + 1 == bytes->len || bytes->at[i + 1] != '\n')
			buf_u8(&changed, bytes->at[i]);
	}
	return has_hash(&changed, hash);
}

static void set_remark(struct search *s, char *remark)
{
	free(s->found.remark);
	s->found.remark = remark;
}

static void try_bytes(struct search *s, const char *name, struct buf *bytes)
{
	const char *hash = s->document->hash;
	struct buf text = { 0 };

	if (*hash && !has_hash(bytes, hash) && !has_hash_with_line_end(bytes, hash, "\n") &&
	    !has_hash_with_line_end(bytes, hash, "\r\n")) {
		if (!s->found.remark)
			s->found.remark =
				xasprintf("%s is not shown: its hash differs from that of the file "
					  "that was compiled. --source DIR gives another copy.",
					  name);
		return;
	}
	text_decode_file(bytes, &text);
	s->found.text = buf_string(&text);
	set_remark(s,
		   *hash ? NULL :
			   xasprintf("The trace has no hash to show that %s is what was compiled.",
				     name));
}

static void try_file(struct search *s, const char *path)
{
	auto_close int fd = s->found.text ? -1 : symbol_places_open(s->places, path, false);
	auto_vec struct buf bytes = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return;
	if ((size_t)st.st_size > MAX_SOURCE_BYTES)
		set_remark(s, xasprintf("%s is not shown: it has over %zu bytes.", path,
					MAX_SOURCE_BYTES));
	else if (file_read_at(fd, buf_extend(&bytes, st.st_size), st.st_size, 0))
		try_bytes(s, path, &bytes);
}

static void try_directory(struct search *s, const char *directory)
{
	auto_free char *path = xasprintf("/%s", s->document->path);

	for (char *backslash; (backslash = strchr(path, '\\'));)
		*backslash = '/';
	for (const char *end = path; end; end = strchr(end + 1, '/')) {
		auto_free char *joined = xasprintf("%s%s", directory, end);
		if (end[1] != '/' && !strstr(end, "/../"))
			try_file(s, joined);
	}
}

static void try_pdb(struct search *s)
{
	struct pdb_reference reference = *s->document->pdb;
	auto_vec struct buf bytes = { 0 };

	reference.problem = NULL;
	struct pdb *pdb =
		pdb_search(&(struct pdb_query){ .reference = &reference, .places = *s->places });
	if (pdb && pdb_embedded_source(pdb, s->document->path, &bytes))
		try_bytes(s, "The source in the PDB", &bytes);
	pdb_free(pdb);
	free(reference.problem);
}

struct source source_find(const struct document *document, const directory_list *directories,
			  const struct symbol_places *places)
{
	struct search s = { .document = document, .places = places };

	vec_each(directory, directories)
		try_directory(&s, *directory);
	try_file(&s, document->path);
	if (!s.found.text && document->pdb)
		try_pdb(&s);
	if (!s.found.text && !s.found.remark)
		s.found.remark =
			xstrdup("The source was not found. --source DIR says where it is.");
	return s.found;
}
