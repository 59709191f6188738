/*
 * heap_tree.h - a heap as stacks: each object's type, the types of its holders, and its root.
 *
 * Objects with the same stack are added up. A type that comes again within a few holders, as in a
 * linked list, counts as the earlier one.
 */
#pragma once

#include "analysis/heap_graph.h"

typedef void heap_stack_visitor(void *context, struct stack stack, uint64_t bytes,
				uint64_t objects);

void heap_tree_visit(const struct heap_graph *graph, struct frames *frames,
		     heap_stack_visitor *visit, void *context);
