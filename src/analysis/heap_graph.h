/*
 * heap_graph.h - the objects of a heap snapshot, and their references.
 *
 * The roots are nodes too, after the objects, and have no size. The last node refers to all roots.
 */
#pragma once

#include "base/map.h"
#include "clr/heap_events.h"

#define NO_NODE UINT32_MAX
/* Larger snapshots are refused. Nodes take about 60 bytes each during the analysis, and edges 12.
 */
#define MAX_HEAP_NODES (1000 * 1000 * 1000)
#define MAX_HEAP_EDGES 4000000000U
#define MAX_HEAP_TYPES (2 * 1000 * 1000)

struct heap_node {
	uint32_t first_edge; /* Its edges end where the next node's begin. */
	uint32_t type;	     /* an index into `types` */
};

/* An object's type, or a root's name. */
struct heap_type {
	char *name;   /* NULL until an event has named it */
	uint8_t rank; /* for a root: those of a lower rank have the first claim on an object */
};

/* A zeroed struct is empty. */
struct heap_graph {
	/* `nodes` and `sizes` have `count` elements, and `nodes` one more to end the last one's
	 * edges. */
	struct heap_node *nodes;
	uint32_t *sizes;
	uint32_t *edges;
	uint32_t objects, count;
	VEC(struct heap_type) types;
	struct map huge_sizes; /* by node, the sizes that do not fit */
	struct heap_dump dump;
	const char *problem; /* why the graph is incomplete, or NULL */

	bool keeps_addresses; /* The user sets this to have `addresses` after heap_graph_finish().
			       */
	uint64_t *addresses;

	/* These are needed only until heap_graph_finish(). */
	uint64_t *targets;
	size_t node_room, edge_count, edge_room;
	uint64_t claimed_edges;
	struct map type_ids;
	uint64_t last_type_id;
	uint32_t last_type;
	VEC(struct heap_link) roots, dependents;
};

/* A root's reference or a dependent handle, to the object at `target`. */
struct heap_link {
	uint64_t source; /* an index into `types`, or an address; then the node */
	uint64_t target;
};

/* Takes the events of the snapshot's dump, and ignores any other record. */
void heap_graph_add(struct heap_graph *graph, const struct record *record);
/* Turns addresses into nodes, and adds the roots. */
void heap_graph_finish(struct heap_graph *graph);
void heap_graph_deinit(struct heap_graph *graph);

static inline uint64_t heap_node_size(const struct heap_graph *graph, uint32_t node)
{
	return graph->sizes[node] < UINT32_MAX ? graph->sizes[node] :
						 *(uint64_t *)map_find_id(&graph->huge_sizes, node);
}

#define heap_each_edge(edge, graph, node)                                             \
	for (const uint32_t *edge = (graph)->edges + (graph)->nodes[node].first_edge; \
	     (edge) < (graph)->edges + (graph)->nodes[(node) + 1].first_edge; (edge)++)
