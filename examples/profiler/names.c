/* From the runtime's ids to names, through each module's metadata. */
#include <string.h>

#include "profiler.h"

#define DEEPEST_NESTING 16

static void append(struct name *name, const char16_t *text)
{
	size_t len = strlen(name->text);

	for (; *text && len + 1 < NAME_SIZE; text++)
		name->text[len++] = (char)(*text >= ' ' && *text <= '~' ? *text : '?');
	name->text[len] = '\0';
}

struct object *open_metadata(module_id module)
{
	struct object *metadata = NULL;
	return CALL(info, GetModuleMetaData, module, 0, &(struct guid)METADATA_IMPORT, &metadata) <
			       0 ?
		       NULL :
		       metadata;
}

static void append_type(struct name *name, struct object *metadata, token type, int depth)
{
	char16_t text[NAME_SIZE] = u"?";
	uint32_t len, flags;
	token outer, base;

	if (depth < DEEPEST_NESTING && CALL(metadata, GetNestedClassProps, type, &outer) == S_OK) {
		append_type(name, metadata, outer, depth + 1);
		append(name, u"+");
	}
	CALL(metadata, GetTypeDefProps, type, text, NAME_SIZE - 1, &len, &flags, &base);
	append(name, text);
}

struct name module_name(module_id module)
{
	char16_t path[NAME_SIZE] = u"?";
	struct name name = { "" };
	uint32_t len;

	CALL(info, GetModuleInfo, module, NULL, NAME_SIZE - 1, &len, path, NULL);
	append(&name, path);
	return name;
}

struct name class_name(class_id class)
{
	struct name name = { "" };
	module_id module;
	token type;
	struct object *metadata = CALL(info, GetClassIDInfo, class, &module, &type) < 0 ?
					  NULL :
					  open_metadata(module);

	if (!metadata)
		return (struct name){ "?" };
	append_type(&name, metadata, type, 0);
	CALL(metadata, Release);
	return name;
}

struct name method_name(module_id module, token method)
{
	struct object *metadata = open_metadata(module);
	char16_t text[NAME_SIZE] = u"";
	struct name name = { "" };
	uint32_t len;
	token type;

	if (!metadata)
		return (struct name){ "?" };
	if (CALL(metadata, GetMethodProps, method, &type, text, NAME_SIZE - 1, &len, NULL, NULL,
		 NULL, NULL, NULL) >= 0)
		append_type(&name, metadata, type, 0);
	append(&name, u".");
	append(&name, text);
	CALL(metadata, Release);
	return name;
}

struct name function_name(function_id function)
{
	module_id module;
	class_id class;
	token method;

	return CALL(info, GetFunctionInfo, function, &class, &module, &method) < 0 ?
		       (struct name){ "?" } :
		       method_name(module, method);
}
