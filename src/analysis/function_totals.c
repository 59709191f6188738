#include "analysis/function_totals.h"

void function_totals_add(struct function_totals *totals, const struct function *function,
			 const struct sample *sample)
{
	struct function_total *entry =
		map_intern_id(&totals->entries, function->index, sizeof(*entry));

	entry->function = function;
	entry->weight += sample->weight;
	entry->count++;
	if (sample->weight > entry->longest) {
		entry->longest = sample->weight;
		entry->other_tid = sample->other_tid;
		entry->process = sample->thread ? sample->thread->process : NULL;
	}
	for (uint32_t i = 0; i < sample->stack.depth; i++) {
		if (stack_function(sample->stack, i) != function)
			continue;
		votes_add(&entry->lines,
			  sample->stack.frames[i]->document ? sample->stack.frames[i] : NULL,
			  sample->weight);
		break;
	}
	totals->weight += sample->weight;
	totals->count++;
	if (!sample->request)
		return;
	entry->request_weight += sample->weight;
	totals->request_weight += sample->weight;
	votes_add(&entry->routes, sample->request->route, sample->weight);
}

const struct location *function_total_line(const struct function_total *entry)
{
	struct vote line = entry ? votes_winner(&entry->lines) : (struct vote){ 0 };

	return line.item && 3 * line.weight >= entry->weight ? line.item : NULL;
}

const struct function_total *function_totals_next(const struct function_totals *totals,
						  const struct function_total *previous)
{
	const struct function_total *best = NULL;

	map_each(const struct function_total, entry, &totals->entries) {
		bool after = !previous || entry->weight < previous->weight ||
			     (entry->weight == previous->weight &&
			      entry->function->index > previous->function->index);
		if (after && (!best || entry->weight > best->weight ||
			      (entry->weight == best->weight &&
			       entry->function->index < best->function->index)))
			best = entry;
	}
	return best;
}
