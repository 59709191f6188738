#include "trace/frame.h"

#include "base/text.h"

#define MAX_FRAMES (2 * 1000 * 1000)
#define MAX_MODULES 60000
#define MAX_NAME 4096

struct frame_key {
	const struct module *module;
	uint32_t offset, named;
	char name[];
};

const struct frame *frames_marker(struct frames *table, const char *name)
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
	map_clear(&table->frames);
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
		return map_find(&table->modules, key->at, key->len) ?: table->overflow->module;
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

const struct frame *frames_intern(struct frames *table, const struct module *module,
				  uint32_t offset, const char *name)
{
	struct buf *key = &table->key;
	bool added;

	key->len = 0;
	buf_bytes(key, &(struct frame_key){ module, offset, name != NULL },
		  sizeof(struct frame_key));
	if (name)
		buf_bytes(key, name, strnlen(name, MAX_NAME));
	if (map_count(&table->frames) >= MAX_FRAMES)
		return map_find(&table->frames, key->at, key->len) ?: table->overflow;
	struct frame *frame = map_intern(&table->frames, key->at, key->len, sizeof(*frame), &added);
	if (added) {
		frame->index = map_count(&table->frames) - 1;
		frame->kind = module->kind;
		frame->module = module;
		frame->offset = offset;
		frame->name = name ? ((const struct frame_key *)map_key(frame))->name : NULL;
	}
	return frame;
}

char *frame_label(const struct frame *frame)
{
	if (frame->name && frame->module->kind == MODULE_MARKER)
		return xstrdup(frame->name);
	if (frame->name || !frame->offset)
		return xasprintf("%s!%s", frame->module->name, frame->name ?: "?");
	return xasprintf("%s!0x%x", frame->module->name, frame->offset);
}

void frame_list_set(frame_list *list, struct stack stack)
{
	vec_reserve(list, stack.depth);
	list->len = stack.depth;
	if (stack.depth)
		memcpy(list->at, stack.frames, stack.depth * sizeof(*list->at));
}
