#include "nettrace/sorter.h"

#define SORTER_LIMIT (96 * MIB)

struct sorted_record {
	struct merge_node node;
	struct record record;
	uint64_t data[];
};

void sorter_add(struct sorter *s, const struct record *record)
{
	struct sorted_record *copy = xmalloc(sizeof(*copy) + record_extent(record));

	*copy = (struct sorted_record){ .node.time = record->time, .record = *record };
	record_move(&copy->record, copy->data);
	s->bytes += sizeof(*copy) + record_extent(record);
	merge_push(&s->merge, &copy->node);
}

struct record *sorter_take(struct sorter *s, uint64_t limit)
{
	struct merge_node *node =
		merge_pop(&s->merge, s->bytes > SORTER_LIMIT ? UINT64_MAX : limit);

	free(s->taken);
	s->taken = node ? container_of(node, struct sorted_record, node) : NULL;
	if (!node)
		return NULL;
	s->bytes -= sizeof(*s->taken) + record_extent(&s->taken->record);
	return &s->taken->record;
}

void sorter_deinit(struct sorter *s)
{
	while (sorter_take(s, UINT64_MAX))
		continue;
	merge_deinit(&s->merge);
}
