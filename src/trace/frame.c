#include "trace/frame.h"

#include "base/text.h"

#define MAX_MODULES 60000
#define MAX_NAME 4096

struct function_key {
	const struct module *module;
	uint32_t offset, named;
	char name[];
};

/* Finds the entry for `table->key`, or adds it unless the table has reached `limit` bytes. */
static void *intern(struct frames *table, struct map *map, size_t size, size_t limit, bool *added)
{
	const struct buf *key = &table->key;

	*added = false;
	table->was_full |= table->bytes >= table->limit;
	if (table->bytes >= limit)
		return map_find(map, key->at, key->len);
	void *entry = map_intern(map, key->at, key->len, size, added);
	table->bytes += *added ? MAP_ENTRY_COST + size + key->len : 0;
	return entry;
}

const struct location *frames_marker(struct frames *table, const char *name)
{
	return frames_intern(table, frames_module(table, MODULE_MARKER, "dntrace", ""), 0, name);
}

void frames_init(struct frames *table)
{
	*table = (struct frames){ .limit = MAX_FRAME_BYTES };
	table->cut = frames_marker(table, "[cut]");
	table->gap = frames_marker(table, "[gap]");
	table->rare = frames_marker(table, "[rare stacks]");
	table->overflow = frames_marker(table, "[too many functions]");
}

void frames_deinit(struct frames *table)
{
	map_each(struct pdb_reference, pdb, &table->pdbs)
		free(pdb->problem);
	map_clear(&table->pdbs);
	map_clear(&table->documents);
	map_clear(&table->aliases);
	map_clear(&table->locations);
	map_clear(&table->functions);
	map_clear(&table->modules);
	vec_free(&table->key);
}

const struct module *frames_module(struct frames *table, enum module_kind kind, const char *path,
				   const char *build_id)
{
	struct buf *key = &table->key;
	const char *name = text_basename(path);
	int name_len =
		(int)strlen(name) - (kind == MODULE_MANAGED && text_ends(name, ".dll") ? 4 : 0);
	bool added;

	/* The key doubles as storage for the module's strings. */
	key->len = 0;
	buf_printf(key, "%c%s%c%s%c%.*s", kind, path, 0, build_id, 0, name_len, name);
	struct module *module =
		intern(table, &table->modules, sizeof(*module),
		       map_count(&table->modules) < MAX_MODULES ? table->limit : 0, &added);
	if (!module)
		return table->overflow->function->module;
	if (added) {
		module->index = map_count(&table->modules) - 1;
		module->kind = kind;
		module->path = (const char *)map_key(module) + 1;
		module->build_id = module->path + strlen(module->path) + 1;
		module->name = module->build_id + strlen(module->build_id) + 1;
	}
	return module;
}

const struct module *frames_assembly(struct frames *table, const char *name)
{
	auto_free char *path = xasprintf("%.*s.dll", MAX_NAME, name);
	return frames_module(table, MODULE_MANAGED, path, "");
}

const struct location *frames_intern(struct frames *table, const struct module *module,
				     uint32_t offset, const char *name)
{
	struct buf *key = &table->key;
	bool added;

	key->len = 0;
	buf_bytes(
		key,
		&(struct function_key){ .module = module, .offset = offset, .named = name != NULL },
		sizeof(struct function_key));
	if (name)
		buf_bytes(key, name, strnlen(name, MAX_NAME));
	struct function *function =
		intern(table, &table->functions, sizeof(*function), table->limit, &added);
	if (added)
		*function = (struct function){
			.anywhere.function = function,
			.index = map_count(&table->functions) - 1,
			.kind = module->kind,
			.module = module,
			.name = name ? ((const struct function_key *)map_key(function))->name :
				       NULL,
			.offset = offset,
		};
	return function ? &function->anywhere : table->overflow;
}

const struct location *frames_location(struct frames *table, const struct location *place)
{
	struct buf *key = &table->key;
	bool added;

	if (!place->offset && !place->document && !place->inlined)
		return &place->function->anywhere;
	const uint32_t numbers[] = { place->function->index,
				     place->document ? place->document->index + 1 : 0,
				     place->document ? place->line : place->offset,
				     place->pdb ? place->pdb->index + 1 : 0,
				     place->token,
				     place->inlined };
	key->len = 0;
	buf_bytes(key, numbers, sizeof(numbers));
	buf_bytes(key, &place->call, place->call ? sizeof(place->call) : 0);
	/* Locations only add detail to functions, so they are the first to be left out. */
	struct location *location =
		intern(table, &table->locations, sizeof(*location), table->limit / 4 * 3, &added);
	if (!added)
		return location ?: place->call ?: &place->function->anywhere;
	*location = *place;
	location->index = map_count(&table->locations);
	table->has_inlined |= place->inlined;
	return location;
}

/* Appends `text` to the key, which doubles as its storage, and returns where it starts. */
static size_t put_text(struct buf *key, const char *text)
{
	size_t start = key->len;

	buf_bytes(key, text, strnlen(text, MAX_NAME));
	buf_u8(key, 0);
	return start;
}

const struct document *frames_document(struct frames *table, const struct document *place)
{
	bool added;

	table->key.len = 0;
	buf_u32(&table->key, place->pdb ? place->pdb->index + 1 : 0);
	size_t path = put_text(&table->key, place->path), hash = put_text(&table->key, place->hash);
	struct document *document =
		intern(table, &table->documents, sizeof(*document), table->limit / 4 * 3, &added);
	const char *key = added ? map_key(document) : NULL;
	if (added)
		*document = (struct document){ map_count(&table->documents) - 1, key + path,
					       key + hash, place->pdb };
	return document;
}

struct pdb_reference *frames_pdb(struct frames *table, const struct pdb_reference *place)
{
	bool added;

	table->key.len = 0;
	put_text(&table->key, place->id);
	size_t name = put_text(&table->key, place->name),
	       assembly = put_text(&table->key, place->assembly),
	       checksum = put_text(&table->key, place->checksum);
	struct pdb_reference *pdb =
		intern(table, &table->pdbs, sizeof(*pdb), table->limit / 4 * 3, &added);
	const char *key = added ? map_key(pdb) : NULL;
	if (added)
		*pdb = (struct pdb_reference){ .index = map_count(&table->pdbs) - 1,
					       .id = key,
					       .name = key + name,
					       .assembly = key + assembly,
					       .checksum = key + checksum };
	return pdb;
}

/* The table owns its functions, and hands them out as const only so that nothing else changes them.
 */
static struct function *owned(const struct function *function)
{
	return (struct function *)function;
}

void frames_set_work(struct frames *table, const struct function *function, enum runtime_work work)
{
	if (function->kind == MODULE_MARKER || !work)
		return;
	owned(function)->work = work < WORKS ? work : WORK_UNMARKED;
	table->has_runtime_work = true;
}

void frames_set_alias(struct frames *table, const struct function *function, const char *alias)
{
	bool added;

	if (!alias || !*alias || function->kind == MODULE_MARKER)
		return;
	table->key.len = 0;
	put_text(&table->key, alias);
	const void *entry = intern(table, &table->aliases, 0, table->limit, &added);
	owned(function)->alias = entry ? map_key(entry) : NULL;
}

void frames_set_state_machine(const struct function *function)
{
	owned(function)->is_state_machine = function->kind == MODULE_MANAGED && function->name;
}

bool module_is_users_native_code(const struct module *module)
{
	return module->kind == MODULE_NATIVE && *module->path == '/' &&
	       !text_starts(module->path, "/lib") && !text_starts(module->path, "/usr/lib");
}

char *function_label(const struct function *function)
{
	if (function->name && function->kind == MODULE_MARKER)
		return xstrdup(function->name);
	if (function->name || !function->offset)
		return xasprintf("%s!%s", function->module->name, function->name ?: "?");
	return xasprintf("%s!0x%x", function->module->name, function->offset);
}

void location_list_set(location_list *list, struct stack stack)
{
	vec_reserve(list, stack.depth);
	list->len = stack.depth;
	if (stack.depth)
		memcpy(list->at, stack.frames, stack.depth * sizeof(*list->at));
}
