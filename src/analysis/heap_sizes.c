#include "analysis/heap_sizes.h"

#define MAX_SIZES 1000000
#define LEAST_GROWTH 16000000
#define LEAST_LATE_GROWTH 4000000

void heap_sizes_add(struct heap_sizes *s, const struct process *process, uint64_t time,
		    const struct clr_event *event)
{
	if (event->id != CLR_GC_END && event->id != CLR_GC_HEAP_HISTORY &&
	    event->id != CLR_GC_HEAP_STATS)
		return;

	struct heap_size *next = vec_slot(&s->pending, process->index);

	if (event->id == CLR_GC_HEAP_HISTORY) {
		next->free_bytes += event->free_bytes;
	} else if (event->id == CLR_GC_END) {
		next->process = process;
		next->number = event->collection.number;
		next->generation = event->collection.generation;
	} else {
		next->time = time;
		for (size_t part = 0; part < HEAP_PARTS; part++) {
			next->sizes[part] = event->heap.sizes[part];
			next->promoted += event->heap.promoted[part];
		}
		if (next->process && s->list.len < MAX_SIZES)
			vec_push(&s->list, *next);
		*next = (struct heap_size){ 0 };
	}
}

uint64_t heap_size_used(const struct heap_size *size)
{
	uint64_t total = 0;

	for (size_t part = 0; part < HEAP_PARTS; part++)
		total += size->sizes[part];
	return total - MIN(total, size->free_bytes);
}

static bool is_full(const struct heap_size *size, const struct process *process)
{
	return size->process == process && size->generation == GENERATIONS - 1 && size->promoted;
}

/* What a full collection promotes is what has survived it. The number of collections measures
 * progress. */
struct heap_growth heap_sizes_growth(const struct heap_sizes *s, const struct process *process)
{
	struct heap_growth growth = { 0 };
	const struct heap_size *earlier = NULL;

	vec_each(size, &s->list) {
		growth.first = growth.first ?: is_full(size, process) ? size : NULL;
		growth.last = is_full(size, process) ? size : growth.last;
		growth.collections += is_full(size, process);
	}
	if (growth.collections < 2)
		return (struct heap_growth){ 0 };

	uint64_t from = growth.first->promoted, to = growth.last->promoted;
	uint32_t two_thirds =
		growth.last->number - (growth.last->number - growth.first->number + 2) / 3;

	vec_each(size, &s->list)
		earlier = is_full(size, process) && (!earlier || size->number <= two_thirds) ?
				  size :
				  earlier;

	bool has_grown = to >= from + MAX(LEAST_GROWTH, growth.collections > 2 ? from / 4 : from);

	return has_grown && earlier &&
			       to >= earlier->promoted + MAX(LEAST_LATE_GROWTH, (to - from) / 8) ?
		       growth :
		       (struct heap_growth){ 0 };
}

void heap_sizes_deinit(struct heap_sizes *s)
{
	vec_free(&s->list);
	vec_free(&s->pending);
}
