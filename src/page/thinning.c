#include "page/thinning.h"

#include "base/clock.h"

#define MOST_SLOTS 20000
#define FEWEST_SLOTS 20
#define FEWEST_NODES 10

typedef VEC(uint32_t) node_list;

static int by_key(const void *a, const void *b)
{
	const struct page_entry *x = a, *y = b;

	return COMPARE(x->thread, y->thread)	       ?:
		       COMPARE(x->start, y->start)     ?:
		       COMPARE(x->length, y->length)   ?:
		       COMPARE(x->node, y->node)       ?:
		       COMPARE(x->self, y->self)       ?:
		       COMPARE(x->line, y->line)       ?:
		       COMPARE(x->route, y->route)     ?:
		       COMPARE(x->request, y->request) ?:
							 COMPARE(x->detail, y->detail);
}

/* An interval that is shorter than a slot is divided between the two that it may touch. */
static void move_into_slot(struct page_view *view, size_t index)
{
	struct page_entry *entry = &view->entries.at[index], rest = *entry;
	uint64_t start = entry->start - entry->start % view->slot,
		 end = entry->start + entry->length;

	if (entry->length >= view->slot)
		return;
	entry->start = start;
	if (!entry->length)
		return;
	rest.weight = MIN(end - MIN(end, start + view->slot), entry->weight);
	rest.start = start + view->slot;
	entry->weight -= rest.weight;
	entry->length = rest.length = view->slot;
	entry->detail = rest.detail = 0;
	if (rest.weight)
		vec_push(&view->entries, rest);
}

static void merge(const struct page_samples *s, struct page_view *view)
{
	size_t kept = 0;

	for (size_t i = 0, count = view->entries.len; i < count; i++) {
		struct page_entry *entry = &view->entries.at[i];
		entry->request =
			entry->request && s->keeps_request(s, entry->request) ? entry->request : 0;
		move_into_slot(view, i);
	}
	vec_sort(&view->entries, by_key);
	vec_each(entry, &view->entries) {
		if (kept && by_key(&view->entries.at[kept - 1], entry) == 0)
			view->entries.at[kept - 1].weight += entry->weight;
		else
			view->entries.at[kept++] = *entry;
	}
	view->entries.len = kept;
}

/* Slots go 1, 5, 10, 50 and so on, so each holds a whole number of the one before. */
static uint64_t next_slot(uint64_t slot)
{
	uint64_t digit = slot;

	while (digit >= 10)
		digit /= 10;
	return !slot ? MICROSECOND : digit == 1 ? 5 * slot : 2 * slot;
}

/* A node weighs the sum of its shares of the views, in billionths. */
static void weigh(struct call_tree *tree, struct page_view *const *views, size_t count)
{
	vec_extend(&tree->nodes, 1);
	vec_each(node, &tree->nodes)
		node->self = node->total = 0;
	for (size_t i = 0; i < count; i++) {
		vec_each(entry, &views[i]->entries)
			tree->nodes.at[entry->node].self +=
				1 + (uint64_t)(1e7 * percent(entry->weight, views[i]->top.total));
	}
	call_tree_sum(tree);
}

/* Maps each of the heaviest nodes to itself, and any other to a [rare stacks] node. Maps nothing if
 * all fit. */
static void choose_replacements(struct call_tree *tree, size_t most, node_list *replacements)
{
	auto_vec VEC(uint64_t) totals = { 0 };

	vec_each(node, &tree->nodes) {
		if (node->total)
			vec_push(&totals, node->total);
	}
	if (totals.len <= most)
		return;
	vec_sort(&totals, compare_leading_u64);
	uint64_t least = totals.at[totals.len - most] + 1;
	vec_extend(replacements, tree->nodes.len);
	for (uint32_t i = 1; i < replacements->len; i++) {
		uint32_t parent = tree->nodes.at[i].parent, above = replacements->at[parent];
		if (tree->nodes.at[i].total >= least)
			replacements->at[i] = i;
		else if (tree->nodes.at[i].total)
			replacements->at[i] =
				above == parent ? call_tree_child(tree, parent, tree->rare) : above;
	}
}

/* With `forgets_self`, a merged entry no longer knows which function had its self time. */
static void merge_stacks(struct page_samples *s, struct page_view *const *views, size_t count,
			 size_t most, bool forgets_self)
{
	auto_vec node_list replacements = { 0 };

	weigh(&s->tree, views, count);
	choose_replacements(&s->tree, most, &replacements);
	for (size_t i = 0; replacements.len && i < count; i++) {
		vec_each(entry, &views[i]->entries) {
			entry->node = replacements.at[entry->node];
			if (s->tree.nodes.at[entry->node].function != s->tree.rare)
				continue;
			views[i]->has_merged_stacks = true;
			if (forgets_self)
				entry->self = entry->line =
					page_place(s->names, &s->tree.rare->anywhere);
		}
	}
}

void thin_view(struct page_samples *s, enum view which, size_t most, uint64_t elapsed)
{
	struct page_view *view = &s->views[which];

	while (!view->slot || elapsed / view->slot > MOST_SLOTS)
		view->slot = next_slot(view->slot);
	for (merge(s, view); view->entries.len > most && elapsed / view->slot > 10 * FEWEST_SLOTS;
	     merge(s, view))
		view->slot *= 10;
	for (size_t nodes = MAX_PAGE_NODES;
	     which != VIEW_STATES && view->entries.len > most && nodes >= FEWEST_NODES;
	     nodes /= 3) {
		merge_stacks(s, &view, 1, nodes, true);
		merge(s, view);
	}
}

void thin_tree(struct page_samples *s)
{
	struct page_view *views[2 * VIEW_STATES];

	for (enum view view = 0; view < VIEW_STATES; view++) {
		views[view] = &s->views[view];
		views[VIEW_STATES + view] = &s->earlier[view];
	}
	merge_stacks(s, views, ARRAY_SIZE(views), MAX_PAGE_NODES, false);
	weigh(&s->tree, views, ARRAY_SIZE(views));
}
