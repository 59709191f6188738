#include "symbols/process_lines.h"

#include <stdio.h>

#include "base/text.h"
#include "clr/libraries.h"
#include "symbols/il_opcodes.h"
#include "symbols/pe_debug.h"

#define MAX_MODULES 100000
#define MAX_INLINEES 1000000
#define MAX_INLINING_DEPTH 32

struct module_pdb {
	char *path, *pdb_name;
	char pdb_id[PDB_ID_LENGTH + 1];
	bool is_read; /* `reference` is set, unless the module can have no lines. */
	struct pdb_reference *reference;
};

struct jitted_map {
	struct il_map *map; /* NULL if a look-up has needed it, and it has not come yet */
	uint64_t time;
};

struct inlinable {
	char *name;
	uint64_t module_id;
	uint32_t token;
};

static struct symbol_places places_of(const struct process_lines *lines)
{
	return (struct symbol_places){ *lines->root, lines->pid != 0, lines->images->directories,
				       lines->images->servers };
}

void process_lines_read_program(struct process_lines *lines, pid_t pid)
{
	auto_free char *setting = pid ? proc_variable(pid, INLINING_VARIABLE) : NULL;

	lines->pid = pid;
	free(lines->executable);
	lines->executable = pid ? proc_link(pid, "exe") : NULL;
	lines->lists_inlinees = setting && strtoul(setting, NULL, 16);
}

static void forget_module(struct process_lines *lines, struct module_pdb *module)
{
	if (!module)
		return;
	free(module->path);
	free(module->pdb_name);
	map_remove(&lines->modules, module);
}

void process_lines_add_module(struct process_lines *lines, uint64_t module_id, const char *path,
			      const char *pdb_id, const char *pdb_path)
{
	forget_module(lines, map_find_id(&lines->modules, module_id));
	if (map_count(&lines->modules) >= MAX_MODULES)
		forget_module(lines, map_first(&lines->modules));
	struct module_pdb *module = map_intern_id(&lines->modules, module_id, sizeof(*module));
	module->path = xstrdup(path);
	module->pdb_name = xstrdup(text_any_basename(pdb_path));
	snprintf(module->pdb_id, sizeof(module->pdb_id), "%s", pdb_id);
}

void process_lines_add_method(struct process_lines *lines, const struct method *method)
{
	if (!lines->lists_inlinees || method->dynamic ||
	    map_count(&lines->inlinees) >= MAX_INLINEES)
		return;
	struct inlinable *known = map_intern_id(&lines->inlinees, method->id, sizeof(*known));
	replace_string(&known->name, method->name);
	known->module_id = method->module_id;
	known->token = method->token;
}

static void forget_map(struct process_lines *lines, struct jitted_map *entry)
{
	lines->bytes -= 2 * MAP_ENTRY_COST + il_map_size(entry->map);
	il_map_free(entry->map);
	map_remove(&lines->maps, entry);
}

static struct jitted_map *intern_map(struct process_lines *lines, uint64_t method_id,
				     uint64_t code_version)
{
	const uint64_t key[] = { method_id, code_version };
	bool added;

	while (lines->bytes > MAX_IL_MAP_BYTES)
		forget_map(lines, map_first(&lines->maps));
	struct jitted_map *entry =
		map_intern(&lines->maps, key, sizeof(key), sizeof(*entry), &added);
	lines->bytes += added ? 2 * MAP_ENTRY_COST : 0;
	return entry;
}

void process_lines_add_map(struct process_lines *lines, uint64_t method_id, uint64_t code_version,
			   uint64_t time, struct il_map *map)
{
	const uint64_t key[] = { method_id, code_version };
	const struct jitted_map *known = map_find(&lines->maps, key, sizeof(key));

	/* The rundown repeats the methods that were compiled while the session was starting. */
	if (!map->count || (known && known->map && !time)) {
		il_map_free(map);
		return;
	}
	lines->changes += known != NULL;
	struct jitted_map *entry = intern_map(lines, method_id, code_version);
	lines->bytes += il_map_size(map) - il_map_size(entry->map);
	il_map_free(entry->map);
	*entry = (struct jitted_map){ map, time };
}

/* Returns NULL for a library, and for a module without a PDB. */
static struct pdb_reference *pdb_of_module(struct process_lines *lines, uint64_t module_id)
{
	struct module_pdb *module = map_find_id(&lines->modules, module_id);

	if (!module || module->is_read)
		return module ? module->reference : NULL;
	module->is_read = true;
	auto_free char *name = assembly_name_of(module->path);
	if (!*module->pdb_id || assembly_is_library(name))
		return NULL;
	struct symbol_places places = places_of(lines);
	auto_free char *checksum = pdb_search_checksum(&places, module->path, module->pdb_id);
	return module->reference = frames_pdb(lines->images->frames,
					      &(struct pdb_reference){ .id = module->pdb_id,
								       .name = module->pdb_name,
								       .assembly = module->path,
								       .checksum = checksum });
}

/* `place` has all but its offset, which is `il`. */
static const struct location *at_il(struct process_lines *lines, struct pdb_reference *pdb,
				    const struct pe_file *pe, struct location place, int32_t il)
{
	place.pdb = pdb;
	place.offset = (uint32_t)il + 1;
	return lines_of_managed(&lines->images->lines,
				&(struct pdb_query){ pdb, pe, lines->executable, places_of(lines) },
				place);
}

static const struct location *by_map(struct process_lines *lines, struct pdb_reference *pdb,
				     const struct pe_file *pe, const struct function *function,
				     struct il_map *map, struct code_place place)
{
	uint32_t index = il_map_find(map, place.address);
	auto_vec struct buf il = { 0 };

	map->frames = map->frames ?: xcalloc(2UL * map->count, sizeof(*map->frames));

	const struct location **frame = &map->frames[2 * index + place.is_call];

	if (*frame && (*frame)->function == function)
		return *frame;
	uint32_t enter_scope = 0;
	if (place.is_call || map->ranges[index].is_unmapped)
		enter_scope = lines_read_il(
			&lines->images->lines,
			&(struct pdb_query){ pdb, pe, lines->executable, places_of(lines) },
			map->token, &il);

	int32_t offset = il_offset_of_range(map, index, place.is_call, cursor_over(il.at, il.len));

	if (enter_scope && place.is_call && offset >= 0 &&
	    cursor_peek(cursor_over(il.at, il.len), offset, 5) ==
		    ((uint64_t)enter_scope << 8 | IL_CALLVIRT))
		offset = MIN(offset, map->ranges[index].il) | IL_LOCK_STATEMENT;

	return *frame =
		       offset < 0 ?
			       &function->anywhere :
			       at_il(lines, pdb, pe,
				     (struct location){ .function = function, .token = map->token },
				     offset);
}

/* The id of a collectible method is used again, and then the map may be the other method's. */
static bool is_map_of(const struct jitted_map *entry, const struct method *method)
{
	return entry->map && entry->time <= method->unloaded &&
	       (!entry->time || entry->time >= method->loaded);
}

static const struct location *own_place(struct process_lines *lines, const struct method *method,
					struct code_place place)
{
	struct pdb_reference *pdb = pdb_of_module(lines, method->module_id);
	const struct jitted_map *entry =
		pdb ? intern_map(lines, method->id, method->code_version) : NULL;

	if (!entry || !is_map_of(entry, method))
		return method->frame;
	entry->map->token = method->token;
	return by_map(lines, pdb, NULL, method->frame->function, entry->map, place);
}

/*
 * Returns the frame of the inlined method `id`, which `call` has called, or `call` if no event has
 * named it. `il` is negative if its offset is not known.
 */
static const struct location *inlined_place(struct process_lines *lines, uint64_t id, int32_t il,
					    const struct location *call)
{
	struct frames *frames = lines->images->frames;
	const struct inlinable *method = map_find_id(&lines->inlinees, id);
	const struct module_pdb *module =
		method ? map_find_id(&lines->modules, method->module_id) : NULL;

	if (!module)
		return call;
	auto_free char *assembly = assembly_name_of(module->path);
	struct location place = { .function =
					  frames_intern(frames, frames_assembly(frames, assembly),
							0, method->name)
						  ->function,
				  .call = call,
				  .inlined = true };
	struct pdb_reference *pdb = il >= 0 ? pdb_of_module(lines, method->module_id) : NULL;
	if (!pdb)
		return frames_location(frames, &place);
	place.token = method->token;
	return at_il(lines, pdb, NULL, place, il);
}

static const struct location *with_inlinees(struct process_lines *lines,
					    const struct inline_tree *tree, uint64_t offset,
					    const struct location *frame)
{
	const struct il_range *range = &tree->map->ranges[il_map_find(tree->map, offset)];
	uint32_t chain[MAX_INLINING_DEPTH], depth = 0;

	for (uint32_t node = range->inlinee;
	     node && node < tree->nodes.len && depth < ARRAY_SIZE(chain);
	     node = tree->nodes.at[node].caller)
		chain[depth++] = node;
	while (depth--)
		frame = inlined_place(lines, tree->nodes.at[chain[depth]].method_id,
				      depth ? -1 : range->il, frame);
	return frame;
}

const struct location *process_lines_of_jitted(struct process_lines *lines, struct method *method,
					       struct code_place place)
{
	place.address -= MIN(place.address, method->start);

	if (!method->jitted || method->frame->function->kind != MODULE_MANAGED)
		return method->frame;
	const struct location *frame =
		method->dynamic ? method->frame : own_place(lines, method, place);
	if (lines->lists_inlinees && !method->inlinees_read && !method->dynamic)
		method->inlinees = debug_info_inlinees(lines->memory, method->start, method->id);
	method->inlinees_read = true;
	return method->inlinees ? with_inlinees(lines, method->inlinees, place.address, frame) :
				  frame;
}

static struct pdb_reference *pdb_of_image(struct process_lines *lines,
					  struct assembly_image *assembly)
{
	auto_pe_debug struct pe_debug debug = { 0 };

	if (assembly->is_pdb_read)
		return assembly->pdb;
	assembly->is_pdb_read = true;
	const char *name = image_assembly_module(lines->images, assembly)->name;
	if (!assembly_is_library(name))
		pe_debug_read(&assembly->pe, &debug);
	if (!*debug.id)
		return NULL;
	/* The runtime says that an assembly of a single-file app lies beside the executable. */
	auto_free char *path =
		assembly->pe.start ?
			xasprintf("%.*s%s.dll",
				  (int)(text_basename(assembly->path) - assembly->path),
				  assembly->path, name) :
			xstrdup(assembly->path);
	return assembly->pdb =
		       frames_pdb(lines->images->frames,
				  &(struct pdb_reference){ .id = debug.id,
							   .name = text_any_basename(debug.path),
							   .assembly = path,
							   .checksum = debug.checksum });
}

static const struct location *precompiled_place(struct process_lines *lines,
						const struct image_code *code,
						const struct location *frame,
						struct code_place place)
{
	struct assembly_image *assembly = code->assembly;
	struct pdb_reference *pdb = frame->function->name ? pdb_of_image(lines, assembly) : NULL;
	const struct pe_function *body = pdb ? pe_function_at(&assembly->pe, code->address) : NULL;
	bool added;

	if (!body)
		return frame;
	body = ready_to_run_body(&assembly->tables, &assembly->pe, body);
	size_t index = body - assembly->pe.functions.at;
	struct il_map **map =
		map_intern(&assembly->il_maps, &index, sizeof(index), sizeof(*map), &added);
	if (added)
		*map = ready_to_run_il_map(&assembly->tables, &assembly->pe, index);
	return *map ? by_map(lines, pdb, &assembly->pe, frame->function, *map,
			     (struct code_place){ place.address - MIN(place.address, body->begin),
						  place.is_call }) :
		      frame;
}

const struct location *process_lines_of_image(struct process_lines *lines,
					      const struct image_code *code,
					      const struct location *frame, struct code_place place)
{
	const struct function *function = frame->function;

	if (code->assembly)
		return precompiled_place(lines, code, frame, place);
	/* The system's libraries and the runtime get no lines, whatever debug files are installed.
	 */
	if (!function->offset || function->work || !module_is_users_native_code(function->module))
		return frame;
	return lines_of_native(&lines->images->lines, code->with_lines,
			       (struct location){ .function = function,
						  .offset = place.address -
							    MIN(place.address, function->offset) +
							    1 });
}

void process_lines_deinit(struct process_lines *lines)
{
	map_each(struct module_pdb, module, &lines->modules)
		forget_module(lines, module);
	map_each(struct jitted_map, entry, &lines->maps)
		forget_map(lines, entry);
	map_each(struct inlinable, method, &lines->inlinees)
		free(method->name);
	map_clear(&lines->inlinees);
	free(lines->executable);
}
