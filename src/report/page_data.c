#include "report/page_data.h"

#include "base/clock.h"
#include "report/report.h"

#define MAX_SLOTS 2048
#define MIN_SLOTS 32
#define MAX_ENTRIES 400000
#define MAX_NODES 200000
#define MIN_NODES 10

typedef VEC(uint32_t) node_list;

static int by_key(const void *a, const void *b)
{
	const struct page_entry *x = a, *y = b;
	return COMPARE(x->view, y->view)	     ?:
		       COMPARE(x->thread, y->thread) ?:
		       COMPARE(x->start, y->start)   ?:
		       COMPARE(x->length, y->length) ?:
						       COMPARE(x->node, y->node);
}

static void merge_entries(struct page_data *d)
{
	size_t kept = 0;

	vec_each(entry, &d->entries) {
		if (entry->length <= d->slot) {
			entry->start += entry->length / 2;
			entry->start -= entry->start % d->slot;
			entry->length = d->slot;
		}
	}
	vec_sort(&d->entries, by_key);
	vec_each(entry, &d->entries) {
		if (kept && by_key(&d->entries.at[kept - 1], entry) == 0)
			d->entries.at[kept - 1].weight += entry->weight;
		else
			d->entries.at[kept++] = *entry;
	}
	d->merged = d->entries.len = kept;
}

static void coarsen_times(struct page_data *d, uint64_t elapsed)
{
	d->slot = d->slot ?: MICROSECOND;
	while (elapsed / d->slot > MAX_SLOTS)
		d->slot *= 2;
	for (merge_entries(d); d->merged > MAX_ENTRIES && elapsed / d->slot > 4 * MIN_SLOTS;
	     merge_entries(d))
		d->slot *= 4;
}

static void clear_weights(struct call_tree *tree)
{
	vec_extend(&tree->nodes, 1);
	vec_each(node, &tree->nodes)
		node->self = node->total = 0;
}

/*
 * Returns `weight` as billionths of `total`, plus 1. For pruning, a node weighs the sum of its
 * shares of all views.
 */
static uint64_t share_of(uint64_t weight, uint64_t total)
{
	return 1 + (uint64_t)(1e7 * percent(weight, total));
}

static void weigh_entries(struct page_data *d)
{
	uint64_t totals[VIEWS] = { 0 };

	vec_each(entry, &d->entries)
		totals[entry->view] += entry->weight;
	vec_each(entry, &d->entries) {
		if (entry->view != VIEW_STATES)
			d->tree.nodes.at[entry->node].self +=
				share_of(entry->weight, totals[entry->view]);
	}
}

static void weigh_sums(struct page_data *d)
{
	for (enum view view = 0; view < VIEWS; view++) {
		uint64_t total = 0;
		vec_each(sum, &d->sums[view])
			total += *sum;
		for (size_t i = 0; i < d->sums[view].len; i++) {
			if (d->sums[view].at[i])
				d->tree.nodes.at[i].self += share_of(d->sums[view].at[i], total);
		}
	}
}

/*
 * Maps each of the `max_nodes` heaviest nodes to itself, and every other node to a [rare stacks]
 * node. Returns false, and maps nothing, if no node has to be replaced.
 */
static bool choose_replacements(struct call_tree *tree, size_t max_nodes, node_list *replacements)
{
	auto_vec VEC(uint64_t) totals = { 0 };

	call_tree_sum(tree);
	vec_each(node, &tree->nodes) {
		if (node->total)
			vec_push(&totals, node->total);
	}
	if (totals.len <= max_nodes)
		return false;
	vec_sort(&totals, compare_leading_u64);
	uint64_t least = totals.at[totals.len - max_nodes] + 1;
	vec_extend(replacements, tree->nodes.len);
	for (uint32_t i = 1; i < replacements->len; i++) {
		uint32_t parent = tree->nodes.at[i].parent, above = replacements->at[parent];
		if (tree->nodes.at[i].total >= least)
			replacements->at[i] = i;
		else if (tree->nodes.at[i].total)
			replacements->at[i] =
				above == parent ? call_tree_child(tree, parent, tree->rare) : above;
	}
	return true;
}

static void prune_entries(struct page_data *d, size_t max_nodes)
{
	auto_vec node_list replacements = { 0 };

	clear_weights(&d->tree);
	weigh_entries(d);
	if (!choose_replacements(&d->tree, max_nodes, &replacements))
		return;
	d->entries_pruned = true;
	vec_each(entry, &d->entries) {
		if (entry->view != VIEW_STATES)
			entry->node = replacements.at[entry->node];
	}
	merge_entries(d);
}

static void prune_sums(struct page_data *d)
{
	auto_vec node_list replacements = { 0 };

	clear_weights(&d->tree);
	weigh_sums(d);
	d->sums_pruned = choose_replacements(&d->tree, MAX_NODES, &replacements);
	for (enum view view = 0; d->sums_pruned && view < VIEWS; view++) {
		for (size_t i = 0, count = d->sums[view].len; i < MIN(count, replacements.len);
		     i++) {
			uint64_t sum = d->sums[view].at[i];
			d->sums[view].at[i] = 0;
			*vec_slot(&d->sums[view], replacements.at[i]) += sum;
		}
	}
}

static void shrink_entries(struct page_data *d, uint64_t elapsed)
{
	coarsen_times(d, elapsed);
	for (size_t nodes = MAX_NODES; d->merged > MAX_ENTRIES && nodes >= MIN_NODES; nodes /= 3)
		prune_entries(d, nodes);
}

void page_data_add(struct page_data *d, const struct analysis *a, const struct sample *sample)
{
	uint32_t node = sample->state;

	d->tree.rare = a->config.tables->frames.rare->function;
	d->tree.limit = 5 * MAX_NODES;
	if (sample->view != VIEW_STATES) {
		node = call_tree_add(&d->tree, sample->stack, 0);
		*vec_slot(&d->sums[sample->view], node) += sample->weight;
		top_add(&d->tops[sample->view], sample->stack, sample->self, sample->weight);
		if (sample->self && d->tree.nodes.at[node].function != d->tree.rare)
			*vec_slot(&d->self_functions[sample->view], node) =
				sample_self_function(sample);
	}
	vec_push(&d->entries,
		 (struct page_entry){ .start = sample->start - a->from,
				      .length = sample->end - sample->start,
				      .weight = sample->weight,
				      .node = node,
				      .thread = sample->thread ? sample->thread->index + 1 : 0,
				      .view = sample->view });
	if (d->entries.len > 2 * MAX(d->merged, MAX_ENTRIES))
		shrink_entries(d, sample->end - a->from);
}

void page_data_finish(struct page_data *d, uint64_t duration)
{
	uint32_t used = 0;

	for (enum view view = 0; view < VIEWS; view++)
		top_sort(&d->tops[view], true);
	prune_sums(d);
	prune_entries(d, MAX_NODES);
	shrink_entries(d, duration);
	clear_weights(&d->tree);
	weigh_sums(d);
	weigh_entries(d);
	call_tree_sum(&d->tree);
	vec_each(node, &d->tree.nodes)
		vec_push(&d->node_ids, node->total || !used ? ++used : 0);
}

void page_data_deinit(struct page_data *d)
{
	call_tree_deinit(&d->tree);
	for (enum view view = 0; view < VIEWS; view++) {
		vec_free(&d->sums[view]);
		vec_free(&d->self_functions[view]);
		top_deinit(&d->tops[view]);
	}
	vec_free(&d->entries);
	vec_free(&d->node_ids);
}
