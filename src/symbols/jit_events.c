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
		.code_version = reported->code_version,
		.is_state_machine = clr_method_is_state_machine(reported),
		.jitted = reported->jitted,
		.dynamic = reported->dynamic,
		.name = clr_readable_method(reported),
	};
	address_space_add_method(space, &method);
}

static void add_pdb(struct address_space *space, const struct clr_event *event, const char *path)
{
	auto_free char *pdb_path = clr_text(event->module.pdb_path);
	char id[PDB_ID_LENGTH + 1] = "";

	if (event->module.pdb_guid && *pdb_path)
		pdb_format_id(event->module.pdb_guid, id);
	process_lines_add_module(address_space_lines(space), event->module.id, path, id, pdb_path);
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
		add_pdb(space, &event, path);
	} else if (event.id == CLR_IL_MAP && !event.truncated) {
		process_lines_add_map(
			address_space_lines(space), event.il_map.method_id,
			event.il_map.code_version, event.in_rundown ? 0 : record->time,
			il_map_from_arrays(event.il_map.il_offsets, event.il_map.native_offsets));
	} else if (event.id == CLR_ASSEMBLY_LOAD && event.assembly.collectible) {
		address_space_add_collectible(space, event.assembly.id);
	}
}
