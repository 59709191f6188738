/*
 * map.h - a hash table from byte strings to values that it stores itself.
 *
 * A map starts out zeroed. Values are zeroed when added, never move, and are visited in the order
 * of their addition.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

struct map {
	struct map_slot *slots;
	struct map_entry *first, *last;
	uint32_t mask, count;
};

struct wide_hash {
	uint64_t low, high;
};

void *map_find(const struct map *map, const void *key, size_t key_len);
/* Finds the key's value, or adds one of `size` bytes. `added` may be NULL. */
never_null void *map_intern(struct map *map, const void *key, size_t key_len, size_t size,
			    bool *added);
/* These two are the same for a key of 8 bytes, and faster. */
void *map_find_id(const struct map *map, uint64_t id);
never_null void *map_intern_id(struct map *map, uint64_t id, size_t size);
/* Returns the map's own copy of a value's key. It is aligned to 8 bytes, and a NUL follows it. */
const void *map_key(const void *value);
size_t map_key_len(const void *value);
/* Returns two independent hashes of `scope` and the key. They differ from run to run. */
struct wide_hash map_wide_hash(uint64_t scope, const void *key, size_t key_len);
void map_remove(struct map *map, void *value);
void map_clear(struct map *map);
void *map_first(const struct map *map);
void *map_next(const void *value);

/* Hashes `key` to an index below 2^`bits`. It is fast, but keys can be chosen to collide. */
static inline size_t hash_to_bits(uint64_t key, unsigned bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline size_t map_count(const struct map *map)
{
	return map->count;
}

/* Loops over the values. The loop's body may remove `value`. */
#define map_each(type, value, map)                                    \
	for (__typeof__(type) *value = map_first(map), *next_##value; \
	     (value) && (next_##value = map_next(value), true); (value) = next_##value)

#define auto_map __attribute__((cleanup(map_clear)))

static inline uint64_t map_key_id(const void *value)
{
	return *(const uint64_t *)map_key(value);
}

static inline void *map_intern_text(struct map *map, const char *text, size_t size)
{
	return map_intern(map, text, strlen(text), size, NULL);
}
