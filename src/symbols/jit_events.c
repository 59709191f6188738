#include "symbols/jit_events.h"

static void add_method(struct address_space *space, const struct clr_event *event, uint64_t time)
{
	const struct clr_method *reported = &event->method;

	if (event->truncated || !reported->start)
		return;
	struct method method = {
		.id = reported->id,
		.module_id = reported->module_id,
		.start = reported->start,
		.size = reported->size,
		.loaded = event->id == CLR_METHOD_LOAD && !event->in_rundown ? time : 0,
		.unloaded = event->id == CLR_METHOD_UNLOAD ? time : NEVER,
		.known_since = time,
		.token = reported->token,
		.jitted = reported->jitted,
		.dynamic = reported->dynamic,
		.name = clr_readable_method(reported),
	};
	address_space_add_method(space, &method);
}

void jit_events_add(struct address_space *space, struct state_machines *state_machines,
		    const struct record *record)
{
	struct clr_event event = clr_decode_with_rundown(record);

	if (event.id == CLR_METHOD_LOAD || event.id == CLR_METHOD_UNLOAD ||
	    event.id == CLR_PRECOMPILED_METHOD) {
		add_method(space, &event, record->time);
		if (state_machines && event.id != CLR_METHOD_UNLOAD)
			state_machines_add(state_machines, &event.method);
	} else if (event.id == CLR_MODULE_LOAD) {
		auto_free char *path = clr_text(event.module.path);
		address_space_add_module(space, event.module.id, event.module.assembly_id, path);
	} else if (event.id == CLR_ASSEMBLY_LOAD && event.assembly.collectible) {
		address_space_add_collectible(space, event.assembly.id);
	}
}
