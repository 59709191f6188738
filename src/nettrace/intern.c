#include "nettrace/intern.h"

#define FIRST_SIZE 256

struct intern_slot {
	struct wide_hash hash;
	uint32_t number; /* 0 if the slot is free */
};

static struct intern_slot *find(const struct intern_table *table, struct wide_hash hash)
{
	for (size_t at = hash.low;; at++) {
		struct intern_slot *slot = &table->slots[at & (table->size - 1)];
		if (!slot->number || (slot->hash.low == hash.low && slot->hash.high == hash.high))
			return slot;
	}
}

static void grow(struct intern_table *table)
{
	auto_free struct intern_slot *old = table->slots;
	size_t size = table->size;

	table->size = MAX(2 * size, FIRST_SIZE);
	table->slots = xcalloc_table(table->size, sizeof(*table->slots));
	for (size_t i = 0; i < size; i++) {
		if (old[i].number)
			*find(table, old[i].hash) = old[i];
	}
}

uint32_t *intern_slot(struct intern_table *table, uint64_t scope, const void *key, size_t key_len)
{
	struct wide_hash hash = map_wide_hash(scope, key, key_len);

	if (table->count >= table->size / 4 * 3)
		grow(table);
	struct intern_slot *slot = find(table, hash);
	slot->hash = hash;
	table->count += !slot->number;
	return &slot->number;
}

void intern_reset(struct intern_table *table)
{
	if (table->count)
		memset(table->slots, 0, table->size * sizeof(*table->slots));
	table->count = 0;
}

void intern_deinit(struct intern_table *table)
{
	free(table->slots);
	*table = (struct intern_table){ 0 };
}
