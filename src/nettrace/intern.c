#include "nettrace/intern.h"

#define FIRST_SIZE 256

struct numbering_slot {
	struct wide_hash hash;
	uint32_t number; /* 0 if the slot is free */
};

static struct numbering_slot *find(const struct numbering *table, struct wide_hash hash)
{
	for (size_t at = hash.low;; at++) {
		struct numbering_slot *slot = &table->slots[at & (table->size - 1)];
		if (!slot->number || (slot->hash.low == hash.low && slot->hash.high == hash.high))
			return slot;
	}
}

static void grow(struct numbering *table)
{
	auto_free struct numbering_slot *old = table->slots;
	size_t size = table->size;

	table->size = MAX(2 * size, FIRST_SIZE);
	table->slots = xcalloc_table(table->size, sizeof(*table->slots));
	for (size_t i = 0; i < size; i++) {
		if (old[i].number)
			*find(table, old[i].hash) = old[i];
	}
}

uint32_t *numbering_slot(struct numbering *table, uint64_t scope, const void *key, size_t key_len)
{
	struct wide_hash hash = map_wide_hash(scope, key, key_len);

	if (table->count >= table->size / 4 * 3)
		grow(table);
	struct numbering_slot *slot = find(table, hash);
	slot->hash = hash;
	table->count += !slot->number;
	return &slot->number;
}

void numbering_reset(struct numbering *table)
{
	if (table->count)
		memset(table->slots, 0, table->size * sizeof(*table->slots));
	table->count = 0;
}

void numbering_deinit(struct numbering *table)
{
	free(table->slots);
	*table = (struct numbering){ 0 };
}
