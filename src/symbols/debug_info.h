/*
 * debug_info.h - decode the compressed debug information that the runtime keeps for a method.
 *
 * A ReadyToRun image has it for precompiled code, for which no event gives a map. For jitted code
 * it is in the process's memory, and lists the inlined methods if DOTNET_RichDebugInfo was set.
 */
#pragma once

#include "symbols/il_map.h"
#include "symbols/process_memory.h"

#define INLINING_VARIABLE "DOTNET_RichDebugInfo"

struct inlinee {
	uint64_t method_id;
	uint32_t caller; /* the node that it was inlined into, or UINT32_MAX if that is not known */
};

struct inline_tree {
	VEC(struct inlinee) nodes; /* The first is the method itself. */
	struct il_map *map;	   /* Each range has the IL offset in its `inlinee`. */
};

/* Decodes a precompiled method's map. `version` is the image's major one. Returns NULL on failure.
 */
struct il_map *debug_info_map(struct cursor blob, unsigned version);
/* Reads the tree of the jitted code at `start`. Returns NULL if it has none. */
struct inline_tree *debug_info_inlinees(struct process_memory *memory, uint64_t start,
					uint64_t method_id);
void inline_tree_free(struct inline_tree *tree);
