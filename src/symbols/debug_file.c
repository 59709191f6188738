#include "symbols/debug_file.h"

#include <fcntl.h>
#include <zlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/target_file.h"
#include "base/text.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define MAX_CHECKSUMMED (2048 * MIB)

struct search {
	const struct debug_query *query;
	struct debug_file *found;
	bool in_target;
};

static bool has_checksum(int fd, uint32_t expected)
{
	uint8_t chunk[64 * KIB];
	uLong crc = 0;
	size_t total = 0;

	for (ssize_t n; total < MAX_CHECKSUMMED && (n = read(fd, chunk, sizeof(chunk))) > 0;
	     total += n)
		crc = crc32(crc, chunk, n);
	return crc == expected;
}

int symbol_places_open(const struct symbol_places *places, const char *path, bool in_target)
{
	int root = in_target ? places->root : -1;
	struct stat st;

	if (!places->is_recording)
		return file_open_regular(root < 0 ? open(path, O_PATH | O_CLOEXEC) :
						    file_locate_in_root(root, path),
					 &st);
	auto_close int located = target_file_locate(root < 0 ? AT_FDCWD : root, path);
	return target_file_open(located, path);
}

printf_like(2) static void try_path(struct search *s, const char *format, ...)
{
	const struct debug_query *query = s->query;
	auto_vec struct buf text = { 0 };
	va_list args;

	if (s->found->elf)
		return;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	const char *path = buf_string(&text);
	auto_close_target_file int fd = symbol_places_open(&query->places, path, s->in_target);
	struct elf_file *elf = fd < 0 ? NULL : elf_file_open(fd);
	if (elf && elf_file_has_symbols(elf) &&
	    (*query->build_id ? strcmp(query->build_id, elf_file_build_id(elf)) == 0 :
				query->link && has_checksum(fd, query->link_crc)))
		*s->found = (struct debug_file){ elf, take_fd(&fd) };
	else
		elf_file_free(elf);
	log_debug(DEBUG_SYMBOLS, "the debug file %s %s", path,
		  s->found->elf ? "matches" :
		  fd < 0	? "is not there" :
				  "has no symbols, or is from another build");
}

static void try_build_id(struct search *s, const char *directory)
{
	const char *id = s->query->build_id;

	if (strlen(id) > 2 && !strchr(id, '/'))
		try_path(s, "%s/.build-id/%.2s/%s.debug", directory, id, id + 2);
}

void debug_file_find(const struct debug_query *query, struct debug_file *ret)
{
	auto_free char *key = symbol_key_of_debug_file(query->build_id);
	struct search s = { query, ret, query->places.root >= 0 };
	const char *name = text_basename(query->path);
	const char *link = query->link ? text_basename(query->link) : NULL;
	int directory_len = (int)(name - query->path);

	if (s.in_target)
		try_build_id(&s, SYSTEM_DIRECTORY);
	if (s.in_target && link) {
		try_path(&s, "%.*s%s", directory_len, query->path, link);
		try_path(&s, "%.*s.debug/%s", directory_len, query->path, link);
		try_path(&s, SYSTEM_DIRECTORY "%.*s%s", directory_len, query->path, link);
	}
	s.in_target = false;
	vec_each(directory, query->places.directories) {
		try_build_id(&s, *directory);
		if (link)
			try_path(&s, "%s/%s", *directory, link);
		try_path(&s, "%s/%s.dbg", *directory, name);
		try_path(&s, "%s/%s.debug", *directory, name);
		try_path(&s, "%s/%s", *directory, name);
		if (key) /* the layout of a symbol server's cache */
			try_path(&s, "%s/%s", *directory, key);
	}
	try_build_id(&s, SYSTEM_DIRECTORY);

	auto_free char *fetched =
		ret->elf ? NULL : symbol_servers_fetch(query->places.servers, key, "");
	if (fetched)
		try_path(&s, "%s", fetched);
	auto_free char *served =
		ret->elf ? NULL :
			   symbol_servers_ask_debuginfod(query->places.servers, query->build_id);
	if (served)
		try_path(&s, "%s", served);
}

void debug_file_close(struct debug_file *file)
{
	if (!file->elf)
		return;
	elf_file_free(file->elf);
	target_file_close(&file->fd);
	file->elf = NULL;
}
