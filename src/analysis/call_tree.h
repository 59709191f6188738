/* call_tree.h - stacks added up into a tree. */
#pragma once

#include "trace/frame.h"

struct call_node {
	const struct function *function; /* NULL for the root, which is node 0 */
	const struct location *location; /* in a tree by line, the line; else `anywhere` */
	uint32_t parent; /* the parent's index, which is always lower than the node's own */
	uint64_t total, self;
};

/*
 * Set `rare`, and optionally `limit` and `by_line`, before the first addition. The other members
 * start as zero.
 */
struct call_tree {
	const struct function *rare; /* once the tree is full, this stands for any new branch */
	size_t limit;		     /* the most nodes to hold; 0 for the default */
	bool by_line; /* call_tree_add() gives each line of a function its own node. */
	VEC(struct call_node) nodes;
	/* A hash table of node indices. A map would triple the memory of a large tree. */
	VEC(uint32_t) slots;
};

/*
 * Finds or adds the child of `parent` for `function`, and returns its index. Once the tree is full,
 * it returns the child for `rare` instead of adding one.
 */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct function *function);
/* Adds `weight` to the node of the leaf of `stack`, and returns that node's index. */
uint32_t call_tree_add(struct call_tree *tree, struct stack stack, uint64_t weight);
/* Replaces the contents of `out` by the path from `node` to the root. */
void call_tree_stack(const struct call_tree *tree, uint32_t node, location_list *out);
/* Computes each node's `total` from `self`. Call it once, after the last addition. */
void call_tree_sum(struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);
