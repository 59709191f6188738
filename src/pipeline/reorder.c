#include "pipeline/reorder.h"

/* Once deferred stacks hold this much, further ones keep only the start of their copy. */
#define COPIES_LIMIT (64 * MIB)
#define PREFETCHED_RECORD KIB

struct pending_record *reorder_add(struct pipeline *p, struct pipeline_process *process,
				   const struct record *record)
{
	struct pending_record *pending =
		arena_alloc(&p->arena, sizeof(*pending) + record_extent(record));

	*pending = (struct pending_record){ .node.time = record->time,
					    .record = *record,
					    .process = process };
	record_move(&pending->record, pending->data);
	if (process)
		process->pending++;
	merge_push(&p->merge, &pending->node);
	return pending;
}

static struct shared_addresses **recent_slot(struct pipeline *p, const uint64_t *addresses,
					     uint32_t len)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < len; i++)
		sum += addresses[i];
	return &p->recent_addresses[hash_to_bits(sum, RECENT_ADDRESSES_BITS)];
}

void reorder_set_addresses(struct pipeline *p, struct pending_record *pending,
			   struct address_list addresses)
{
	if (!addresses.len)
		return;

	struct shared_addresses **slot = recent_slot(p, addresses.at, addresses.len);
	size_t size = addresses.len * sizeof(*addresses.at);

	if (!*slot || (*slot)->len != addresses.len ||
	    memcmp((*slot)->at, addresses.at, size) != 0) {
		*slot = arena_alloc(&p->arena, sizeof(**slot) + size);
		**slot = (struct shared_addresses){ .len = addresses.len };
		memcpy((*slot)->at, addresses.at, size);
	}
	(*slot)->users++;
	pending->addresses = *slot;
}

static void release_addresses(struct pipeline *p, struct shared_addresses *addresses)
{
	if (!addresses || --addresses->users)
		return;

	struct shared_addresses **slot = recent_slot(p, addresses->at, addresses->len);

	*slot = *slot == addresses ? NULL : *slot;
	arena_free(&p->arena, addresses);
}

void reorder_add_builtin(struct pipeline *p, enum builtin_event builtin, uint64_t time,
			 struct pipeline_process *process, uint32_t tid,
			 const union field_value *values)
{
	struct record record =
		builtin_record(builtin, time, process ? process->pid : 0, tid, &p->payload, values);
	reorder_add(p, process, &record);
}

void reorder_add_loss(struct pipeline *p, struct pipeline_process *process, uint64_t time,
		      const char *source, uint64_t count)
{
	reorder_add_builtin(p, BUILTIN_LOST, MAX(time, p->emitted_time), process, 0,
			    VALUES(TEXT(source), NUMBER(count)));
}

struct deferred_stack *reorder_defer_stack(struct pipeline *p, struct pipeline_process *process,
					   const struct raw_stack *stack, uint64_t time)
{
	struct deferred_stack deferred = unwind_defer(process->unwinder, stack, time);
	size_t outer = deferred.outer.depth * sizeof(*deferred.outer.frames);

	if (p->deferred_bytes > COPIES_LIMIT)
		deferred.raw.copy.len = MIN(deferred.raw.copy.len, SHORT_COPY);
	struct deferred_stack *kept =
		arena_alloc(&p->arena, sizeof(*kept) + outer + raw_stack_extent(&deferred.raw));
	uint8_t *at = (uint8_t *)(kept + 1);
	*kept = deferred;
	kept->outer.frames = move_bytes(&at, deferred.outer.frames, outer);
	raw_stack_move(&kept->raw, at);
	p->deferred_bytes += raw_stack_extent(&kept->raw);
	return kept;
}

void reorder_free_stack(struct pipeline *p, struct deferred_stack *deferred)
{
	if (!deferred)
		return;
	p->deferred_bytes -= raw_stack_extent(&deferred->raw);
	arena_free(&p->arena, deferred);
}

struct pending_record *reorder_take(struct pipeline *p, uint64_t limit)
{
	struct merge_node *node = merge_pop(&p->merge, limit);

	if (node && node->next)
		prefetch_bytes(node->next, PREFETCHED_RECORD);
	return node ? container_of(node, struct pending_record, node) : NULL;
}

void reorder_free(struct pipeline *p, struct pending_record *pending)
{
	if (pending->process)
		pending->process->pending--;
	p->streamed_pending -= pending->role != 0;
	reorder_free_stack(p, pending->deferred);
	release_addresses(p, pending->addresses);
	arena_free(&p->arena, pending);
}
