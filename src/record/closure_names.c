#include "record/closure_names.h"

#include "base/proc.h"
#include "base/target_file.h"
#include "base/text.h"
#include "clr/events.h"
#include "symbols/ecma.h"
#include "symbols/pe.h"

#define ROW_MASK 0xffffff

struct module_file {
	char *path; /* NULL once the file has been tried */
	struct buf metadata;
	struct ecma ecma;
	bool is_open;
};

void closure_names_add_module(struct closure_names *names, const struct record *record)
{
	struct clr_event event = clr_decode_with_rundown(record);

	if (event.id != CLR_MODULE_LOAD)
		return;
	struct module_file *module =
		map_intern_id(&names->modules, event.module.id, sizeof(*module));
	module->path = module->path ?: clr_text(event.module.path);
}

static void read_metadata(pid_t pid, struct module_file *module)
{
	auto_free char *path = module->path;
	auto_close int root = proc_open_root(pid);
	auto_close int located = root < 0 ? -1 : target_file_locate(root, path);
	auto_close_target_file int fd = located < 0 ? -1 : target_file_open(located, path);
	struct pe_file pe = { 0 };

	module->path = NULL;
	if (fd < 0 || !pe_open(&pe, fd, 0))
		return;
	module->is_open = ecma_open(&module->ecma, pe_load(&pe, pe.metadata, &module->metadata));
	pe_close(&pe);
}

void closure_names_put_outer(struct closure_names *names, const struct heap_entry *type,
			     struct buf *out)
{
	struct module_file *module = map_find_id(&names->modules, type->other);
	auto_vec struct buf whole = { 0 };

	if (!module || cursor_peek(type->name, 0, 2) != '<')
		return;
	if (module->path)
		read_metadata(names->pid, module);
	if (module->is_open)
		ecma_put_type(&module->ecma, type->token & ROW_MASK, &whole);
	auto_free char *own = clr_text(type->name);
	const char *last = strrchr(buf_string(&whole), '+');
	/* The file may have been replaced since it was loaded. */
	if (last && text_starts(own, last + 1))
		buf_bytes(out, whole.at, last + 1 - (char *)whole.at);
}

void closure_names_deinit(struct closure_names *names)
{
	map_each(struct module_file, module, &names->modules) {
		free(module->path);
		vec_free(&module->metadata);
	}
	map_clear(&names->modules);
}
