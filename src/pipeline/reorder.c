#include "pipeline/reorder.h"

/* Once deferred stacks hold this much, further ones keep only the start of their copy. */
#define COPIES_LIMIT (64 * MIB)
#define PREFETCHED_RECORD KIB

struct pending_record *reorder_add(struct pipeline *p, struct pipeline_process *process,
				   const struct record *record, struct address_list addresses)
{
	size_t raw = addresses.len * sizeof(*addresses.at);
	struct pending_record *pending =
		arena_alloc(&p->arena, sizeof(*pending) + raw + record_extent(record));
	uint8_t *at = (uint8_t *)pending->data;

	*pending = (struct pending_record){ .node.time = record->time,
					    .record = *record,
					    .process = process };
	pending->addresses =
		(struct address_list){ move_bytes(&at, addresses.at, raw), addresses.len };
	record_move(&pending->record, at);
	if (process)
		process->pending++;
	merge_push(&p->merge, &pending->node);
	return pending;
}

void reorder_add_builtin(struct pipeline *p, enum builtin_event builtin, uint64_t time,
			 struct pipeline_process *process, uint32_t tid,
			 const union field_value *values)
{
	struct record record =
		builtin_record(builtin, time, process ? process->pid : 0, tid, &p->payload, values);
	reorder_add(p, process, &record, (struct address_list){ 0 });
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
	arena_free(&p->arena, pending);
}
