#include "instrument/precheck.h"

#include "base/file.h"
#include "base/map.h"
#include "base/proc.h"
#include "base/text.h"
#include "symbols/pe.h"

static void note_assembly(void *context, const struct proc_mapping *mapping)
{
	if (text_ends(mapping->path, ".dll") || text_ends(mapping->path, ".dll (deleted)"))
		map_intern_text(context, mapping->path, sizeof(char));
}

/* Returns false if the assembly cannot be read. */
static bool search(int root, const char *path, method_pattern_list *patterns,
		   const char *entry_assembly, bool *has_entry)
{
	struct stat st;
	auto_close int fd = file_open_regular(file_locate_in_root(root, path), &st);
	auto_vec struct buf metadata = { 0 };
	struct pe_file pe;
	struct ecma ecma;

	if (fd < 0 || !pe_open(&pe, fd, 0))
		return false;
	if (ecma_open(&ecma, pe_load(&pe, pe.metadata, &metadata))) {
		*has_entry |= strcmp(ecma_assembly_name(&ecma), entry_assembly) == 0;
		method_patterns_search(patterns, &ecma, NULL, NULL);
	}
	pe_close(&pe);
	return true;
}

bool precheck_patterns(const struct runtime *runtime, method_pattern_list *patterns)
{
	auto_close int root = proc_open_root(runtime->server.pid);
	struct map paths = { 0 };
	bool has_entry = false, has_all = proc_mappings(runtime->server.pid, note_assembly, &paths);

	map_each(char, entry, &paths)
		has_all &=
			search(root, map_key(entry), patterns, runtime->entry_assembly, &has_entry);
	map_clear(&paths);
	return has_entry && has_all;
}
