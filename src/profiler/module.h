/*
 * module.h - read the metadata of a loaded module, and judge its methods.
 *
 * The runtime's own reader, IMetaDataImport, first converts a module's metadata to a writable form,
 * which is larger and slower for good. So this reads the image's bytes instead.
 */
#pragma once

#include "corprof/interfaces.h"
#include "symbols/ecma.h"

struct loaded_module {
	module_id id;
	uint32_t flags;
	unsigned runtime_major;
	struct ecma ecma;
};

/* Returns the runtime's major version, or 0. */
unsigned runtime_major(struct object *info);
/* Returns false if the module has no image, as a dynamic one, or if its metadata cannot be read. */
bool module_open(struct object *info, module_id id, struct loaded_module *ret);
/* Returns why the method in this row must not be rewritten, whatever its IL; or NULL. */
const char *module_refusal(const struct loaded_module *module, uint32_t row, const char *name);
/* Whether the method returns a task or an iterator. */
bool module_method_returns_early(const struct loaded_module *module, uint32_t row);
