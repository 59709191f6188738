#include "symbols/jit_events.h"

#include "base/text.h"
#include "clr/method_name.h"
#include "clr/schemas.h"

enum { METHOD_IS_DYNAMIC = 0x1, METHOD_IS_JITTED = 0x8, ASSEMBLY_IS_COLLECTIBLE = 0x8 };

static char *read_method_name(struct cursor *c)
{
	auto_free char *type = text_read_wide(c);
	auto_free char *name = text_read_wide(c);
	auto_free char *signature = text_read_wide(c);

	return clr_method_name(type, name, signature);
}

static void add_method(struct address_space *space, const struct record *record, bool live)
{
	struct cursor c = record_payload(record);
	struct method method = { .id = cursor_u64(&c),
				 .unloaded = NEVER,
				 .known_since = record->time };

	if (record->schema->id == CLR_PRECOMPILED_METHOD) {
		method.name = read_method_name(&c);
		method.start = cursor_u64(&c); /* 0 if the method has no precompiled code */
	} else {
		method.module_id = cursor_u64(&c);
		method.start = cursor_u64(&c);
		method.size = cursor_u32(&c);
		method.token = cursor_u32(&c);
		uint32_t flags = cursor_u32(&c);
		method.dynamic = flags & METHOD_IS_DYNAMIC;
		method.jitted = flags & (METHOD_IS_JITTED | METHOD_IS_DYNAMIC);
		method.name = read_method_name(&c);
		if (live)
			*(record->schema->id == CLR_METHOD_LOAD ? &method.loaded :
								  &method.unloaded) = record->time;
	}
	if (c.failed || !method.start)
		free(method.name);
	else
		address_space_add_method(space, &method);
}

void jit_events_add(struct address_space *space, const struct record *record)
{
	bool live = strcmp(record->schema->provider, CLR_PROVIDER) == 0;
	struct cursor c = record_payload(record);
	uint32_t id = record->schema->id;

	if (!live && strcmp(record->schema->provider, CLR_RUNDOWN_PROVIDER) != 0)
		return;
	if (id == CLR_METHOD_UNLOAD ||
	    (live && (id == CLR_METHOD_LOAD || id == CLR_PRECOMPILED_METHOD))) {
		add_method(space, record, live);
	} else if (id == (live ? CLR_MODULE_LOAD : CLR_RUNDOWN_MODULE)) {
		struct cursor rest = cursor_at(c, 24);
		auto_free char *path = text_read_wide(&rest);
		address_space_add_module(space, cursor_peek(c, 0, 8), cursor_peek(c, 8, 8), path);
	} else if (id == (live ? CLR_ASSEMBLY_LOAD : CLR_RUNDOWN_ASSEMBLY) &&
		   cursor_peek(c, 24, 4) & ASSEMBLY_IS_COLLECTIBLE) {
		address_space_add_collectible(space, cursor_peek(c, 0, 8));
	}
}
