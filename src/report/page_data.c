#include "report/page_data.h"

#include "base/clock.h"
#include "report/report.h"

#define MOST_SLOTS 2048
#define FEWEST_SLOTS 32
#define MOST_ENTRIES 400000
#define MOST_NODES 200000
#define FEWEST_NODES 10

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

static void condense(struct page_data *d, uint64_t elapsed)
{
	d->slot = d->slot ?: MICROSECOND;
	while (elapsed / d->slot > MOST_SLOTS)
		d->slot *= 2;
	for (merge_entries(d); d->merged > MOST_ENTRIES && elapsed / d->slot > 4 * FEWEST_SLOTS;
	     merge_entries(d))
		d->slot *= 4;
}

static void clear_weights(struct call_tree *tree)
{
	vec_extend(&tree->nodes, 1);
	vec_each(node, &tree->nodes)
		node->self = node->total = 0;
}

/* A node's weight is the sum of its shares of the views, in billionths. */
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
 * Each of the `most` heaviest nodes stands for itself, and a [rare stacks] node for the others.
 * Returns whether there were any others.
 */
static bool choose_stand_ins(struct call_tree *tree, size_t most, node_list *stand_ins)
{
	auto_vec VEC(uint64_t) totals = { 0 };

	call_tree_sum(tree);
	vec_each(node, &tree->nodes) {
		if (node->total)
			vec_push(&totals, node->total);
	}
	if (totals.len <= most)
		return false;
	vec_sort(&totals, compare_leading_u64);
	uint64_t least = totals.at[totals.len - most] + 1;
	vec_extend(stand_ins, tree->nodes.len);
	for (uint32_t i = 1; i < stand_ins->len; i++) {
		uint32_t parent = tree->nodes.at[i].parent, above = stand_ins->at[parent];
		if (tree->nodes.at[i].total >= least)
			stand_ins->at[i] = i;
		else if (tree->nodes.at[i].total)
			stand_ins->at[i] =
				above == parent ? call_tree_child(tree, parent, tree->rare) : above;
	}
	return true;
}

static void prune_entries(struct page_data *d, size_t most)
{
	auto_vec node_list stand_ins = { 0 };

	clear_weights(&d->tree);
	weigh_entries(d);
	if (!choose_stand_ins(&d->tree, most, &stand_ins))
		return;
	d->entries_pruned = true;
	vec_each(entry, &d->entries) {
		if (entry->view != VIEW_STATES)
			entry->node = stand_ins.at[entry->node];
	}
	merge_entries(d);
}

static void prune_sums(struct page_data *d)
{
	auto_vec node_list stand_ins = { 0 };

	clear_weights(&d->tree);
	weigh_sums(d);
	d->sums_pruned = choose_stand_ins(&d->tree, MOST_NODES, &stand_ins);
	for (enum view view = 0; d->sums_pruned && view < VIEWS; view++) {
		for (size_t i = 0, count = d->sums[view].len; i < MIN(count, stand_ins.len); i++) {
			uint64_t sum = d->sums[view].at[i];
			d->sums[view].at[i] = 0;
			*vec_slot(&d->sums[view], stand_ins.at[i]) += sum;
		}
	}
}

static void make_room(struct page_data *d, uint64_t elapsed)
{
	condense(d, elapsed);
	for (size_t nodes = MOST_NODES; d->merged > MOST_ENTRIES && nodes >= FEWEST_NODES;
	     nodes /= 3)
		prune_entries(d, nodes);
}

void page_data_add(struct page_data *d, const struct analysis *a, const struct sample *sample)
{
	uint32_t node = sample->state;

	d->tree.rare = a->config.tables->frames.rare->function;
	d->tree.limit = 5 * MOST_NODES;
	if (sample->view != VIEW_STATES) {
		node = call_tree_add(&d->tree, sample->stack, 0);
		*vec_slot(&d->sums[sample->view], node) += sample->weight;
		top_add(&d->tops[sample->view], sample->stack, sample->self, sample->weight);
		if (sample->self && d->tree.nodes.at[node].function != d->tree.rare)
			*vec_slot(&d->self_functions[sample->view], node) =
				sample_self_function(sample);
	}
	vec_push(&d->entries,
		 (struct page_entry){
			 sample->start - a->from, sample->end - sample->start, sample->weight, node,
			 sample->thread ? sample->thread->index + 1 : 0, sample->view });
	if (d->entries.len > 2 * MAX(d->merged, MOST_ENTRIES))
		make_room(d, sample->end - a->from);
}

void page_data_finish(struct page_data *d, uint64_t duration)
{
	uint32_t used = 0;

	for (enum view view = 0; view < VIEWS; view++)
		top_sort(&d->tops[view], true);
	prune_sums(d);
	prune_entries(d, MOST_NODES);
	make_room(d, duration);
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
