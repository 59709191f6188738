/*
 * ready_to_run.h - name precompiled methods from an image's own tables.
 *
 * The runtime's events miss some: P/Invoke stubs first used before the attach, and everything in a
 * process whose diagnostics are off. The format is in dotnet/runtime's readytorun-format.md.
 */
#pragma once

#include "symbols/ecma.h"
#include "symbols/il_map.h"
#include "symbols/pe.h"

struct ready_to_run {
	struct buf metadata, instances;
	struct ecma ecma;
	/*
	 * For each element of `pe_file.functions`: 0, its MethodDef row, OWNER_IS_INSTANCE with
	 * an offset in `instances`, or OWNER_IS_RESUMPTION_STUB.
	 */
	VEC(uint32_t) owners;
	uint16_t version;	     /* the major version of the format */
	struct pe_range debug_range; /* Its size is 0 once `debug_info` has been loaded. */
	struct buf debug_info;
};

/* Loads the tables. If the file has no metadata or no such tables, `image` is empty but usable. */
void ready_to_run_open(struct ready_to_run *image, struct pe_file *pe);
void ready_to_run_close(struct ready_to_run *image);
/* Returns the assembly's name, or "" if it is unknown. */
const char *ready_to_run_assembly(const struct ready_to_run *image);
/* Returns the main body of the method that `function` belongs to, or `function` if unknown. */
const struct pe_function *ready_to_run_body(const struct ready_to_run *image,
					    const struct pe_file *pe,
					    const struct pe_function *function);
/*
 * Returns the readable name of the method whose main body is function `index`, or NULL. The caller
 * frees it.
 */
char *ready_to_run_name(const struct ready_to_run *image, size_t index, bool *is_state_machine);
/* Returns the map of that method, with its token, or NULL. The caller frees it. */
struct il_map *ready_to_run_il_map(struct ready_to_run *image, const struct pe_file *pe,
				   size_t index);
