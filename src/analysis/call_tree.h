/* call_tree.h - stacks added up into a tree. */
#pragma once

#include "trace/frame.h"

struct call_node {
	const struct function *function; /* NULL for the root, which is node 0 */
	uint32_t parent;		 /* always before its children */
	uint64_t total, self;
};

/* Start it zeroed but for `rare`. */
struct call_tree {
	const struct function *rare; /* once the tree is full, this stands for any new branch */
	size_t limit;		     /* of nodes; 0 for the default */
	VEC(struct call_node) nodes;
	VEC(uint32_t) slots; /* an open hash table of nodes; a map would triple the memory of a
				large tree */
};

/* The child of `parent` for `function`. Once the tree is full, that may be the one for `rare`. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct function *function);
/* Follows `stack` from its root, and returns the node of its leaf. */
uint32_t call_tree_add(struct call_tree *tree, struct stack stack, uint64_t weight);
/* Replaces the contents of `out` by the way from `node` to the root. */
void call_tree_stack(const struct call_tree *tree, uint32_t node, location_list *out);
/* Works out `total` from `self`. Call it once, after the last addition. */
void call_tree_sum(struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);
