/*
 * dominators.h - find the one node that keeps each object alive.
 *
 * That is its immediate dominator: the last node that every path from the roots to it goes through.
 * An object that several roots reach has none. It goes to the node before it on the shortest path
 * from the first root that reaches it, with statics first.
 */
#pragma once

#include "analysis/heap_graph.h"

struct holders {
	uint32_t *of; /* by node; NO_NODE for the last node, and for those that no root reaches */
	uint32_t *order; /* the nodes that have a holder, each after its own */
	uint32_t count;
};

/* The caller frees both arrays. */
struct holders holders_find(const struct heap_graph *graph);
