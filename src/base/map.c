/* uthash does the work. Its macros stay in this file. */
#include "base/map.h"

/* Eight bytes a step: keys are mostly ids and arrays of pointers, where uthash's own is slow. */
static unsigned hash_bytes(const uint8_t *key, size_t len)
{
	uint64_t hash = len;

	while (len) {
		uint64_t word = 0;
		size_t n = MIN(len, sizeof(word));
		if (n == sizeof(word))
			memcpy(&word, key, sizeof(word));
		else
			memcpy(&word, key, n);
		__uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15;
		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
		key += n;
		len -= n;
	}
	return (unsigned)(hash ^ hash >> 32);
}

#define uthash_malloc(size) xmalloc(size)
#include <uthash.h>

struct map_entry {
	UT_hash_handle hh;
	uint64_t value[]; /* then the key */
};

static struct map_entry *entry_of(const void *value)
{
	return container_of(value, struct map_entry, value);
}

static void *find(const struct map *map, const void *key, size_t key_len, unsigned hash)
{
	struct map_entry *entry;

	HASH_FIND_BYHASHVALUE(hh, map->entries, key, key_len, hash, entry);
	return entry ? entry->value : NULL;
}

void *map_find(const struct map *map, const void *key, size_t key_len)
{
	return find(map, key, key_len, hash_bytes(key, key_len));
}

void *map_intern(struct map *map, const void *key, size_t key_len, size_t size, bool *added)
{
	unsigned hash = hash_bytes(key, key_len);
	void *value = find(map, key, key_len, hash);

	if (added)
		*added = !value;
	if (value)
		return value;
	size_t words = (size + 7) / 8;
	struct map_entry *entry = xcalloc(1, sizeof(*entry) + words * 8 + key_len + 1);
	void *stored = memcpy(entry->value + words, key, key_len);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->entries, stored, key_len, hash, entry);
	return entry->value;
}

const void *map_key(const void *value)
{
	return entry_of(value)->hh.key;
}

size_t map_key_len(const void *value)
{
	return entry_of(value)->hh.keylen;
}

size_t map_count(const struct map *map)
{
	return HASH_COUNT(map->entries);
}

void map_remove(struct map *map, void *value)
{
	struct map_entry *entry = entry_of(value);

	HASH_DELETE(hh, map->entries, entry);
	free(entry);
}

void map_clear(struct map *map)
{
	struct map_entry *entry = map->entries;

	HASH_CLEAR(hh, map->entries);
	while (entry) {
		struct map_entry *next = entry->hh.next;
		free(entry);
		entry = next;
	}
}

void *map_first(const struct map *map)
{
	return map->entries ? map->entries->value : NULL;
}

void *map_next(const void *value)
{
	struct map_entry *next = entry_of(value)->hh.next;
	return next ? next->value : NULL;
}
