#include "report/symbol_notes.h"

#include "base/text.h"

#define LISTED_PDBS 4
#define MICROSOFTS_SERVER "https://msdl.microsoft.com/download/symbols"

char *symbol_notes_on_lines(const struct analysis *a, bool has_lines)
{
	const struct frames *frames = &a->config.tables->frames;
	auto_map struct map names = { 0 };
	struct buf text = { 0 };
	size_t listed = 0;

	map_each(const struct pdb_reference, pdb, &frames->pdbs) {
		if (!pdb->is_found && !pdb->problem)
			map_intern_text(&names, pdb->name, 0);
	}
	map_each(void, name, &names) {
		auto_free char *safe = text_printable(map_key(name));
		if (listed < LISTED_PDBS)
			buf_printf(&text, "%s%s", listed ? ", " : "Lines are missing for lack of ",
				   safe);
		listed++;
	}
	if (listed > LISTED_PDBS)
		buf_printf(&text, " and %zu more", listed - LISTED_PDBS);
	if (listed)
		buf_text(&text,
			 ".\n  --symbols DIR or --symbol-server URL adds them to any report.\n");
	else if (!has_lines && !map_count(&frames->pdbs))
		buf_text(&text, "Lines need code that was built with a portable PDB or DWARF, and "
				"a trace that has its offsets.\n");
	if (frames->has_inlined)
		buf_text(&text, "Inlined frames are a partial view: the runtime counts some of a "
				"method's code, such as its return expression, as its caller's.\n");
	return buf_string(&text);
}

char *symbol_notes_on_names(const struct cpu_split *split)
{
	const struct module *module = votes_winner(&split->bare_modules).item;
	struct buf text = { 0 };

	if (split->folded_ns)
		buf_printf(&text,
			   "Names: %.1f%% of the CPU time is in nameless frames of the runtime, "
			   "shown by what they do, as [GC].\n",
			   percent(split->folded_ns, split->total_ns));
	if (module) {
		auto_free char *name = text_printable(module->name);
		buf_printf(&text,
			   "%s%.1f%% of the CPU time has only an address, most of it in %s.\n",
			   text.len ? "  " : "Names: ", percent(split->bare_ns, split->total_ns),
			   name);
	}
	if (split->folded_ns || (module && module->kind == MODULE_RUNTIME))
		buf_text(&text,
			 "  --symbol-server " MICROSOFTS_SERVER " fetches the runtime's names.\n");
	if (module && module->kind != MODULE_RUNTIME)
		buf_text(&text, "  --symbols DIR or DEBUGINFOD_URLS gives the debug files of other "
				"libraries.\n");
	return buf_string(&text);
}

void symbol_notes_json(struct json *json, const struct analysis *a)
{
	const struct frames *frames = &a->config.tables->frames;

	json_begin_array(json, "missing_pdbs");
	map_each(const struct pdb_reference, pdb, &frames->pdbs) {
		if (pdb->is_found)
			continue;
		json_begin_object(json, NULL);
		json_text(json, "name", pdb->name);
		json_text(json, "id", pdb->id);
		json_text(json, "problem", pdb->problem);
		json_end_object(json);
	}
	json_end_array(json);
	json_bool(json, "inlined_frames", frames->has_inlined);
}
