#include "analysis/heap_summary.h"

#include <string.h>

#include "base/text.h"

/* What heap_summary_finish() works out for a node of the tree. */
struct node_total {
	int64_t self, total;
	uint32_t heaviest; /* a child, or 0 */
	/* The node that stands for its root: that root, or the first of the user's types below a
	 * root that many share. */
	uint32_t owner;
};

static void add_stack(struct heap_summary *s, struct stack stack, uint64_t bytes, int64_t objects)
{
	uint32_t node = call_tree_add(&s->tree, stack, bytes);

	*vec_slot(&s->objects, node) += objects;
}

void heap_summary_add(struct heap_summary *s, const struct frames *frames,
		      const struct sample *sample)
{
	s->tree.rare = frames->rare->function;
	add_stack(s, sample->stack, sample->weight, (int64_t)sample->objects);
}

void heap_summary_subtract(struct heap_summary *s, const struct heap_summary *earlier)
{
	auto_vec location_list stack = { 0 };

	s->tree.rare = s->tree.rare ?: earlier->tree.rare;
	for (uint32_t node = 1; node < earlier->objects.len; node++) {
		call_tree_stack(&earlier->tree, node, &stack);
		add_stack(s, stack_of(&stack), -earlier->tree.nodes.at[node].self,
			  -earlier->objects.at[node]);
	}
}

static bool has_name(const struct function *type, const char *name, bool is_exact)
{
	const char *at = strcasestr(type->name, name);

	return at &&
	       (!is_exact || (!at[strlen(name)] && (at == type->name || strchr(".+", at[-1]))));
}

static bool is_shared_root(const struct call_node *node)
{
	return !node->parent && *node->function->name == '[';
}

static bool is_users_type(const struct function *type)
{
	return *type->name != '[' && !text_starts(type->name, "System.") &&
	       !text_starts(type->name, "Microsoft.");
}

/* Sets `self` and `owner`. A parent comes before its children. */
static void select_nodes(struct heap_summary *s, struct node_total *totals, const char *type)
{
	const struct call_node *nodes = s->tree.nodes.at;
	bool is_exact = false;

	for (uint32_t i = 1; type && i < s->objects.len; i++)
		is_exact |= nodes[i].parent && has_name(nodes[i].function, type, true);
	for (uint32_t i = 1; i < s->objects.len; i++) {
		uint32_t above = totals[nodes[i].parent].owner;
		totals[i].owner = !above || (is_shared_root(&nodes[above]) &&
					     is_users_type(nodes[i].function)) ?
					  i :
					  above;
		if (type && !has_name(nodes[i].function, type, is_exact))
			continue;
		totals[i].self = (int64_t)nodes[i].self;
		s->total_bytes += totals[i].self;
		s->total_objects += s->objects.at[i];
	}
}

/* Sets `total` and `heaviest`. A node's total leaves out what has another owner. */
static void sum_by_owner(const struct heap_summary *s, struct node_total *totals)
{
	for (uint32_t i = s->objects.len; i-- > 1;) {
		struct node_total *parent = &totals[s->tree.nodes.at[i].parent];
		totals[i].total += totals[i].self;
		if (totals[i].owner == i)
			continue;
		parent->total += totals[i].total;
		if (!parent->heaviest || totals[i].total >= totals[parent->heaviest].total)
			parent->heaviest = i;
	}
}

static bool is_below_own_type(const struct call_node *nodes, uint32_t node)
{
	uint32_t above = nodes[node].parent;

	while (above && nodes[above].function != nodes[node].function)
		above = nodes[above].parent;
	return above;
}

static int by_size(const void *a, const void *b)
{
	const struct heap_type_total *x = a, *y = b;

	return COMPARE(y->size, x->size) ?: strcmp(x->type->name, y->type->name);
}

static void list_types(struct heap_summary *s, const struct node_total *totals)
{
	const struct call_node *nodes = s->tree.nodes.at;
	auto_free uint64_t *below = xcalloc(s->objects.len + 1, sizeof(*below));
	auto_map struct map types = { 0 };

	for (uint32_t i = s->objects.len; i-- > 1;) {
		struct heap_type_total *type =
			map_intern_id(&types, nodes[i].function->index, sizeof(*type));
		below[i] += nodes[i].self;
		below[nodes[i].parent] += below[i];
		type->type = nodes[i].function;
		type->size += totals[i].self;
		type->count += totals[i].self ? s->objects.at[i] : 0;
		type->retained += is_below_own_type(nodes, i) ? 0 : (int64_t)below[i];
	}
	map_each(struct heap_type_total, type, &types) {
		if (type->size || type->count)
			vec_push(&s->types, *type);
	}
	vec_sort(&s->types, by_size);
}

static int by_retained(const void *a, const void *b)
{
	const struct heap_root *x = a, *y = b;

	return COMPARE(y->retained, x->retained) ?: strcmp(x->name, y->name);
}

/* With `to_objects`, the path goes on until it reaches the objects that count. */
static void add_root(struct heap_summary *s, const struct node_total *totals, uint32_t owner,
		     bool to_objects)
{
	const struct call_node *nodes = s->tree.nodes.at;
	struct heap_root root = { .retained = totals[owner].total };
	auto_vec location_list upwards = { 0 };
	uint32_t last = owner;

	for (uint32_t next; (next = totals[last].heaviest) && totals[next].total > 0 &&
			    (to_objects ? totals[next].total > totals[last].self :
					  totals[next].total > root.retained / 3);)
		last = next;
	call_tree_stack(&s->tree, last, &upwards);
	do
		vec_push(&root.path, *vec_slot(&upwards, upwards.len - 1));
	while (--upwards.len);
	root.name = xasprintf(nodes[owner].parent ? "%s %s" : "%s", root.path.at[0]->function->name,
			      nodes[owner].function->name);
	vec_push(&s->roots, root);
}

static void clear_results(struct heap_summary *s)
{
	vec_each(root, &s->roots) {
		free(root->name);
		vec_free(&root->path);
	}
	vec_free(&s->roots);
	vec_free(&s->types);
	s->total_bytes = s->total_objects = 0;
}

void heap_summary_finish(struct heap_summary *s, const char *type)
{
	clear_results(s);
	vec_extend(&s->objects, s->tree.nodes.len);
	auto_free struct node_total *totals = xcalloc(s->objects.len + 1, sizeof(*totals));
	select_nodes(s, totals, type);
	sum_by_owner(s, totals);
	list_types(s, totals);
	for (uint32_t i = 1; i < s->objects.len; i++) {
		if (totals[i].owner == i && totals[i].total)
			add_root(s, totals, i, type);
	}
	vec_sort(&s->roots, by_retained);
}

void heap_summary_deinit(struct heap_summary *s)
{
	clear_results(s);
	call_tree_deinit(&s->tree);
	vec_free(&s->objects);
}
