#include "analysis/call_tree.h"

#define MAX_NODES (1500 * 1000)

static uint32_t *find_slot(const struct call_tree *tree, uint32_t parent,
			   const struct location *location)
{
	size_t mask = tree->slots.len - 1;

	for (size_t at = hash_to_bits((uint64_t)parent << 32 |
					      (location->function->index ^ location->index << 12),
				      32);
	     ; at++) {
		uint32_t *slot = &tree->slots.at[at & mask];
		const struct call_node *node = &tree->nodes.at[*slot];
		if (!*slot || (node->parent == parent && node->location == location))
			return slot;
	}
}

static void grow_slots(struct call_tree *tree)
{
	size_t size = MAX(2 * tree->slots.len, 1024);

	vec_extend(&tree->nodes, 1);
	vec_free(&tree->slots);
	vec_extend(&tree->slots, size);
	for (uint32_t i = 1; i < tree->nodes.len; i++)
		*find_slot(tree, tree->nodes.at[i].parent, tree->nodes.at[i].location) = i;
}

static uint32_t child_at(struct call_tree *tree, uint32_t parent, const struct location *location)
{
	const struct function *function = location->function;

	if (2 * tree->nodes.len >= tree->slots.len)
		grow_slots(tree);
	uint32_t *slot = find_slot(tree, parent, location);
	if (*slot)
		return *slot;
	if (tree->nodes.len >= (tree->limit ?: MAX_NODES) && function != tree->rare)
		return child_at(tree, parent, &tree->rare->anywhere);
	vec_push(
		&tree->nodes,
		(struct call_node){ .function = function, .location = location, .parent = parent });
	return *slot = tree->nodes.len - 1;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct function *function)
{
	return child_at(tree, parent, &function->anywhere);
}

uint32_t call_tree_add(struct call_tree *tree, struct stack stack, uint64_t weight)
{
	uint32_t node = 0;

	for (uint32_t i = stack.depth; i--;) {
		node = child_at(tree, node,
				tree->by_line ? location_by_line(stack.frames[i]) :
						&stack_function(stack, i)->anywhere);
		if (tree->nodes.at[node].function == tree->rare)
			break;
	}
	vec_slot(&tree->nodes, node)->self += weight;
	return node;
}

void call_tree_stack(const struct call_tree *tree, uint32_t node, location_list *out)
{
	for (out->len = 0; node; node = tree->nodes.at[node].parent)
		vec_push(out, tree->nodes.at[node].location);
}

void call_tree_sum(struct call_tree *tree)
{
	vec_extend(&tree->nodes, 1);
	for (size_t i = tree->nodes.len; i--;) {
		struct call_node *node = &tree->nodes.at[i];
		node->total += node->self;
		if (i)
			tree->nodes.at[node->parent].total += node->total;
	}
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->slots);
}
