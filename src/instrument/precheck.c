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

static void count_match(void *context, uint32_t row, const char *name)
{
	((struct precheck *)context)->matches++;
}

/* Returns false if the assembly cannot be read. */
static bool search(int root, const char *path, method_pattern_list *patterns,
		   const char *entry_assembly, struct precheck *result)
{
	struct stat st;
	auto_close int fd = file_open_regular(file_locate_in_root(root, path), &st);
	auto_vec struct buf metadata = { 0 };
	struct pe_file pe;
	struct ecma ecma;

	if (fd < 0 || !pe_open(&pe, fd, 0))
		return false;
	if (ecma_open(&ecma, pe_load(&pe, pe.metadata, &metadata))) {
		result->is_complete |= strcmp(ecma_assembly_name(&ecma), entry_assembly) == 0;
		method_patterns_search(patterns, &ecma, count_match, result);
	}
	pe_close(&pe);
	return true;
}

struct precheck precheck_patterns(const struct runtime *runtime, method_pattern_list *patterns)
{
	auto_close int root = proc_open_root(runtime->server.pid);
	struct map paths = { 0 };
	struct precheck result = { 0 };
	bool has_all = proc_mappings(runtime->server.pid, note_assembly, &paths);

	map_each(char, entry, &paths)
		has_all &= search(root, map_key(entry), patterns, runtime->entry_assembly, &result);
	map_clear(&paths);
	result.is_complete &= has_all;
	return result;
}
