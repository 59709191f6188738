/*
 * The table uses open addressing. Each slot holds its key's hash, so a look-up touches only one
 * entry. A chained table (uthash) spends over half the time of reading a trace in look-ups.
 */
#include "base/map.h"

#include <sys/random.h>

#define FIRST_SIZE 8

struct map_entry {
	struct map_entry *previous, *next;
	uint32_t key_len, words;
	uint64_t value[]; /* `words` words of value, followed by the key */
};

struct map_slot {
	uint64_t hash;
	struct map_entry *entry; /* NULL if the slot is free */
};

/* The seeds are random, so that a file or a target cannot choose keys that all collide. */
static uint64_t seeds[4];

__attribute__((constructor)) static void choose_seeds(void)
{
	if (getrandom(seeds, sizeof(seeds), GRND_NONBLOCK) < 0) {
		seeds[0] = 0x2d358dccaa6c78a5 + (uintptr_t)seeds;
		seeds[1] = 0x8bb84b93962eacc9;
		seeds[2] = 0x4b33a62ed433d4a3 + (uintptr_t)&choose_seeds;
		seeds[3] = 0x4d5a2da51de1aa47;
	}
}

static uint64_t mix(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Mixes 16 bytes into `hash`. `lane` is 0 for the low half of a wide hash, and 1 for the high. */
static uint64_t absorb(uint64_t hash, const uint64_t words[2], size_t lane)
{
	return mix(words[0] ^ seeds[2 * lane + 1], words[1] ^ hash);
}

/* This is always inlined, so that the compiler drops `high` where a caller uses only `low`. */
static inline __attribute__((always_inline)) struct wide_hash hash_key(uint64_t scope,
								       const void *key, size_t len)
{
	const uint8_t *at = key;
	uint64_t words[2] = { scope, len };
	struct wide_hash hash = { absorb(seeds[0], words, 0), absorb(seeds[2], words, 1) };

	for (; len >= sizeof(words); at += sizeof(words), len -= sizeof(words)) {
		memcpy(words, at, sizeof(words));
		hash = (struct wide_hash){ absorb(hash.low, words, 0),
					   absorb(hash.high, words, 1) };
	}
	words[0] = words[1] = 0;
	if (len == sizeof(*words))
		memcpy(words, at, sizeof(*words));
	else if (len)
		memcpy(words, at, len);
	return (struct wide_hash){ mix(absorb(hash.low, words, 0), 0x9e3779b97f4a7c15),
				   mix(absorb(hash.high, words, 1), 0x9e3779b97f4a7c15) };
}

static uint64_t map_hash(const void *key, size_t len)
{
	return hash_key(0, key, len).low;
}

struct wide_hash map_wide_hash(uint64_t scope, const void *key, size_t key_len)
{
	return hash_key(scope, key, key_len);
}

static struct map_entry *entry_of(const void *value)
{
	return container_of(value, struct map_entry, value);
}

static bool has_key(const struct map_entry *entry, const void *key, size_t len)
{
	const uint64_t *own = entry->value + entry->words;

	/* The compiler inlines a memcmp() of constant length. */
	return entry->key_len == len &&
	       (len == sizeof(*own) ? memcmp(own, key, sizeof(*own)) : memcmp(own, key, len)) == 0;
}

/* Returns the key's slot, or the free slot that it would take. */
static struct map_slot *find(const struct map *map, const void *key, size_t len, uint64_t hash)
{
	for (size_t at = hash;; at++) {
		struct map_slot *slot = &map->slots[at & map->mask];
		if (!slot->entry || (slot->hash == hash && has_key(slot->entry, key, len)))
			return slot;
	}
}

void *map_find(const struct map *map, const void *key, size_t key_len)
{
	struct map_entry *entry =
		map->slots ? find(map, key, key_len, map_hash(key, key_len))->entry : NULL;
	return entry ? entry->value : NULL;
}

__attribute__((flatten)) void *map_find_id(const struct map *map, uint64_t id)
{
	return map_find(map, &id, sizeof(id));
}

void *map_intern_id(struct map *map, uint64_t id, size_t size)
{
	return map_find_id(map, id) ?: map_intern(map, &id, sizeof(id), size, NULL);
}

static void grow(struct map *map)
{
	auto_free struct map_slot *old = map->slots;
	size_t size = old ? map->mask + 1UL : 0;

	map->mask = MAX(2 * size, FIRST_SIZE) - 1;
	map->slots = xcalloc(map->mask + 1UL, sizeof(*map->slots));
	for (size_t i = 0; i < size; i++) {
		size_t at = old[i].hash;
		while (old[i].entry && map->slots[at & map->mask].entry)
			at++;
		if (old[i].entry)
			map->slots[at & map->mask] = old[i];
	}
}

void *map_intern(struct map *map, const void *key, size_t key_len, size_t size, bool *added)
{
	uint64_t hash = map_hash(key, key_len);
	size_t words = (size + 7) / 8;

	if (!map->slots || map->count >= map->mask - map->mask / 3)
		grow(map);
	struct map_slot *slot = find(map, key, key_len, hash);
	if (added)
		*added = !slot->entry;
	if (slot->entry)
		return slot->entry->value;
	struct map_entry *entry = xmalloc(sizeof(*entry) + words * 8 + key_len + 1);
	*entry = (struct map_entry){ .previous = map->last, .key_len = key_len, .words = words };
	memset(entry->value, 0, words * 8);
	((char *)memcpy(entry->value + words, key, key_len))[key_len] = '\0';
	*(map->last ? &map->last->next : &map->first) = entry;
	map->last = entry;
	map->count++;
	*slot = (struct map_slot){ hash, entry };
	return entry->value;
}

const void *map_key(const void *value)
{
	return entry_of(value)->value + entry_of(value)->words;
}

size_t map_key_len(const void *value)
{
	return entry_of(value)->key_len;
}

void map_remove(struct map *map, void *value)
{
	struct map_entry *entry = entry_of(value);
	const void *key = map_key(value);
	size_t hole = find(map, key, entry->key_len, map_hash(key, entry->key_len)) - map->slots;

	/* Shift later entries back into the hole, except those whose home slot is after it. */
	for (size_t at = hole; at = (at + 1) & map->mask, map->slots[at].entry;) {
		if (((at - map->slots[at].hash) & map->mask) >= ((at - hole) & map->mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].entry = NULL;
	*(entry->previous ? &entry->previous->next : &map->first) = entry->next;
	*(entry->next ? &entry->next->previous : &map->last) = entry->previous;
	free(entry);
	if (!--map->count)
		map_clear(map);
}

void map_clear(struct map *map)
{
	for (struct map_entry *entry = map->first, *next; entry; entry = next) {
		next = entry->next;
		free(entry);
	}
	free(map->slots);
	*map = (struct map){ 0 };
}

void *map_first(const struct map *map)
{
	return map->first ? map->first->value : NULL;
}

void *map_next(const void *value)
{
	struct map_entry *next = entry_of(value)->next;
	return next ? next->value : NULL;
}
