#include "symbols/il_map.h"

struct il_map *il_map_new(uint32_t count)
{
	struct il_map *map = xcalloc(1, sizeof(*map) + count * sizeof(*map->ranges));

	map->count = count;
	return map;
}

static int by_offset(const void *a, const void *b, void *context)
{
	const struct il_range *ranges = context;
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;

	return COMPARE(ranges[x].native, ranges[y].native) ?: COMPARE(x, y);
}

/* The JIT's own order decides among ranges that begin at one offset. Most maps come sorted. */
static void sort_ranges(struct il_map *map)
{
	uint32_t sorted = 1;

	while (sorted < map->count && map->ranges[sorted - 1].native <= map->ranges[sorted].native)
		sorted++;
	if (sorted >= map->count)
		return;
	size_t size = map->count * sizeof(*map->ranges);
	auto_free struct il_range *copy = memcpy(xmalloc(size), map->ranges, size);
	auto_free uint32_t *order = xcalloc(map->count, sizeof(*order));
	for (uint32_t i = 0; i < map->count; i++)
		order[i] = i;
	qsort_r(order, map->count, sizeof(*order), by_offset, copy);
	for (uint32_t i = 0; i < map->count; i++)
		map->ranges[i] = copy[order[i]];
}

void il_map_finish(struct il_map *map)
{
	uint32_t kept = 0;
	int32_t before = 0;

	sort_ranges(map);
	for (uint32_t i = 0; i < map->count; i++) {
		struct il_range range = map->ranges[i];
		bool is_same_place = kept && map->ranges[kept - 1].native == range.native;
		range.is_unmapped = range.il == IL_UNMAPPED;
		/* A funclet has a prologue too, in the middle of the method's code. */
		range.il = before = range.il < 0 ? before : range.il;
		kept -= is_same_place;
		if (!kept || map->ranges[kept - 1].il != range.il ||
		    map->ranges[kept - 1].inlinee != range.inlinee ||
		    map->ranges[kept - 1].is_unmapped != range.is_unmapped)
			map->ranges[kept++] = range;
	}
	map->count = kept;
}

struct il_map *il_map_from_arrays(struct cursor il_offsets, struct cursor native_offsets)
{
	struct il_map *map = il_map_new(il_offsets.len / sizeof(uint32_t));

	for (uint32_t i = 0; i < map->count; i++)
		map->ranges[i] = (struct il_range){ .native = cursor_u32(&native_offsets),
						    .il = (int32_t)cursor_u32(&il_offsets) };
	il_map_finish(map);
	return map;
}

uint32_t il_map_find(const struct il_map *map, uint64_t native)
{
	uint32_t low = 0;

	for (uint32_t high = map->count - 1; low < high;) {
		uint32_t middle = high - (high - low) / 2;
		if (map->ranges[middle].native <= native)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

size_t il_map_size(const struct il_map *map)
{
	return map ? sizeof(*map) + map->count * sizeof(*map->ranges) : 0;
}

void il_map_free(struct il_map *map)
{
	if (map)
		free(map->frames);
	free(map);
}
