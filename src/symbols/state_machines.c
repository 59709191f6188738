#include "symbols/state_machines.h"

#include "base/text.h"

#define MAX_BYTES (32 * MIB)

struct namesakes {
	VEC(uint64_t) addresses;
	VEC(uint64_t) types; /* a hash of each one's whole name */
};

void state_machines_add(struct state_machines *table, const struct clr_method *method)
{
	struct cursor type = method->type;
	size_t start = 0, end = 0;

	if (!method->start || !clr_method_is_state_machine(method) || table->bytes >= MAX_BYTES)
		return;
	/* The type is as in Shop.Cart`1+<AddAsync>d__4[System.Int32]. */
	for (uint16_t unit; (unit = cursor_u16(&type)) && unit != '['; end = type.pos)
		start = unit == '+' ? type.pos : start;
	struct namesakes *found =
		map_intern(&table->by_name, type.data + start, end - start, sizeof(*found), NULL);
	uint64_t hash = map_wide_hash(0, type.data, end).low;
	vec_each(known, &found->types) {
		if (*known == hash)
			return;
	}
	if (found->types.len == MAX_NAMESAKES)
		return;
	vec_push(&found->types, hash);
	/* A stack's addresses are return addresses, which are looked up one byte earlier. */
	vec_push(&found->addresses, method->start + 1);
	table->bytes += 4 * MAP_ENTRY_COST + end - start;
}

size_t state_machines_find(const struct state_machines *table, struct cursor name,
			   const uint64_t **addresses)
{
	const struct namesakes *found = map_find(&table->by_name, name.data, name.len);

	*addresses = found ? found->addresses.at : NULL;
	return found ? found->addresses.len : 0;
}

void state_machines_deinit(struct state_machines *table)
{
	map_each(struct namesakes, found, &table->by_name) {
		vec_free(&found->addresses);
		vec_free(&found->types);
	}
	map_clear(&table->by_name);
}
