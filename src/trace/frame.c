#include "trace/frame.h"

#include "base/text.h"

#define MAX_FUNCTIONS (2 * 1000 * 1000)
#define MAX_LOCATIONS (2 * 1000 * 1000)
#define MAX_MODULES 60000
#define MAX_NAME 4096

struct function_key {
	const struct module *module;
	uint32_t offset, named;
	char name[];
};

const struct location *frames_marker(struct frames *table, const char *name)
{
	return frames_intern(table, frames_module(table, MODULE_MARKER, "dntrace", ""), 0, name);
}

void frames_init(struct frames *table)
{
	*table = (struct frames){ 0 };
	table->cut = frames_marker(table, "[cut]");
	table->gap = frames_marker(table, "[gap]");
	table->rare = frames_marker(table, "[rare stacks]");
	table->overflow = frames_marker(table, "[too many functions]");
}

void frames_deinit(struct frames *table)
{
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
	if (map_count(&table->modules) >= MAX_MODULES)
		return map_find(&table->modules, key->at, key->len) ?:
			       table->overflow->function->module;
	struct module *module =
		map_intern(&table->modules, key->at, key->len, sizeof(*module), &added);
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
	bool added = false;

	key->len = 0;
	buf_bytes(
		key,
		&(struct function_key){ .module = module, .offset = offset, .named = name != NULL },
		sizeof(struct function_key));
	if (name)
		buf_bytes(key, name, strnlen(name, MAX_NAME));
	bool is_full = map_count(&table->functions) >= MAX_FUNCTIONS;
	struct function *function = is_full ? map_find(&table->functions, key->at, key->len) :
					      map_intern(&table->functions, key->at, key->len,
							 sizeof(*function), &added);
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

	if (!place->offset && !place->line && !place->file && !place->inlined)
		return &place->function->anywhere;
	key->len = 0;
	buf_u32(key, place->function->index);
	buf_u32(key, place->offset);
	buf_u32(key, place->line);
	buf_u8(key, place->inlined);
	size_t file_at = key->len;
	if (place->file)
		buf_bytes(key, place->file, strnlen(place->file, MAX_NAME));
	if (map_count(&table->locations) >= MAX_LOCATIONS)
		return map_find(&table->locations, key->at, key->len) ?: &place->function->anywhere;
	struct location *location =
		map_intern(&table->locations, key->at, key->len, sizeof(*location), NULL);
	*location = *place;
	location->file = place->file ? (const char *)map_key(location) + file_at : NULL;
	return location;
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
