/* il_map.h - the map from the offsets of one compiled body of a method to those of its IL. */
#pragma once

#include "base/cursor.h"
#include "trace/frame.h"

/* A method's token is this plus its row in the MethodDef table. */
#define METHOD_TOKEN 0x06000000U
#define MAX_IL_MAP 100000

/* The runtime's values for code that has no IL of its own. */
enum { IL_UNMAPPED = -1, IL_PROLOGUE = -2, IL_EPILOGUE = -3 };

struct il_range {
	uint32_t native; /* The range ends where the next one begins. */
	int32_t il;
	uint32_t inlinee : 31;	  /* in a map of inlined methods, its node; else 0 */
	uint32_t is_unmapped : 1; /* The JIT gave it no offset, and `il` is that of the range
				     before. */
};

struct il_map {
	uint32_t count, token;
	/* For the user: NULL, or two frames for each range: of a call, and of anything else. */
	const struct location **frames;
	struct il_range ranges[];
};

/* Returns a map whose ranges the caller fills in, and then passes to il_map_finish(). */
struct il_map *il_map_new(uint32_t count);
/* Sorts the ranges, and gives code without IL the offset of the code before it. */
void il_map_finish(struct il_map *map);
/* Makes a map of the two arrays of the runtime's event. */
struct il_map *il_map_from_arrays(struct cursor il_offsets, struct cursor native_offsets);
/* Returns the index of the range that has the offset `native`. The map must not be empty. */
uint32_t il_map_find(const struct il_map *map, uint64_t native);
size_t il_map_size(const struct il_map *map);
void il_map_free(struct il_map *map);
