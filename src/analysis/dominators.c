/* The semi-NCA algorithm of Georgiadis, Tarjan and Werneck, without recursion. */
#include "analysis/dominators.h"

/* The arrays are indexed by a node's place in the depth-first order, which counts from 1. */
struct search {
	const struct heap_graph *graph;
	uint32_t count;
	uint32_t *place; /* by node; 0 if it is not reached */
	uint32_t *node, *parent, *semi, *label, *ancestor;
	uint32_t *first_source, *sources;
};

static uint32_t *new_array(size_t count)
{
	return xcalloc(count + 2, sizeof(uint32_t));
}

static void number_nodes(struct search *s)
{
	const struct heap_graph *g = s->graph;
	auto_free uint32_t *next_edge = new_array(g->count);

	s->place[s->node[1] = g->count - 1] = s->count = 1;
	next_edge[1] = g->nodes[g->count - 1].first_edge;
	for (uint32_t at = 1; at;) {
		if (next_edge[at] == g->nodes[s->node[at] + 1].first_edge) {
			at = s->parent[at];
			continue;
		}

		uint32_t target = g->edges[next_edge[at]++];

		if (s->place[target])
			continue;
		s->parent[s->place[target] = ++s->count] = at;
		at = s->count;
		s->node[at] = target;
		next_edge[at] = g->nodes[target].first_edge;
	}
}

/* Lists who refers to each node, apart from its parent. */
static void list_sources(struct search *s)
{
	s->first_source = new_array(s->count + 1);
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t at = 1; at <= s->count; at++) {
			heap_each_edge(edge, s->graph, s->node[at])
			{
				uint32_t target = s->place[*edge];

				if (s->parent[target] != at && pass)
					s->sources[--s->first_source[target]] = at;
				else if (s->parent[target] != at)
					s->first_source[target]++;
			}
		}
		for (uint32_t at = 1; !pass && at <= s->count + 1; at++)
			s->first_source[at] += s->first_source[at - 1];
		if (!pass)
			s->sources = new_array(s->first_source[s->count + 1]);
	}
}

/* Returns the least semidominator on the path up from `at` through the nodes after `limit`, and
 * shortens that path. */
static uint32_t evaluate(struct search *s, uint32_t at, uint32_t limit)
{
	uint32_t below = 0;

	if (at <= limit)
		return at;
	/* On the way up, the links are reversed, so that they lead back down. */
	while (s->ancestor[at] > limit) {
		uint32_t above = s->ancestor[at];

		s->ancestor[at] = below;
		below = at;
		at = above;
	}
	while (below) {
		uint32_t next = s->ancestor[below];

		s->label[below] = MIN(s->label[below], s->label[at]);
		s->ancestor[below] = s->ancestor[at];
		at = below;
		below = next;
	}
	return s->label[at];
}

/* Replaces each `parent` by the immediate dominator. */
static void find_dominators(struct search *s)
{
	s->semi = new_array(s->count);
	s->label = new_array(s->count);
	s->ancestor = memcpy(new_array(s->count), s->parent, (s->count + 1UL) * sizeof(*s->parent));
	for (uint32_t at = s->count; at > 1; at--) {
		uint32_t semi = s->parent[at];

		for (uint32_t i = s->first_source[at]; i < s->first_source[at + 1]; i++) {
			uint32_t least = evaluate(s, s->sources[i], at);

			semi = MIN(semi, least);
		}
		s->semi[at] = s->label[at] = semi;
	}
	for (uint32_t at = 2; at <= s->count; at++) {
		while (s->parent[at] > s->semi[at])
			s->parent[at] = s->parent[s->parent[at]];
	}
	free(s->semi);
	free(s->label);
	free(s->ancestor);
	free(s->first_source);
	free(s->sources);
}

static void visit(struct holders *h, const struct search *s, uint32_t from, uint32_t node)
{
	uint32_t dominator = s->parent[s->place[node]];

	h->of[node] = dominator > 1 ? s->node[dominator] : from;
	h->order[h->count++] = node;
}

/* A breadth-first search from the roots of each rank in turn meets every dominator before what it
 * dominates. */
static void search_by_rank(struct holders *h, const struct search *s)
{
	const struct heap_graph *g = s->graph;
	uint32_t done = 0;

	memset(h->of, 0xff, g->count * sizeof(*h->of));
	for (uint32_t root = g->objects; root + 1 < g->count;) {
		for (uint8_t rank = g->types.at[g->nodes[root].type].rank;
		     root + 1 < g->count && g->types.at[g->nodes[root].type].rank == rank; root++)
			visit(h, s, g->count - 1, root);
		for (; done < h->count; done++) {
			heap_each_edge(edge, g, h->order[done])
			{
				if (h->of[*edge] == NO_NODE)
					visit(h, s, h->order[done], *edge);
			}
		}
	}
}

struct holders holders_find(const struct heap_graph *graph)
{
	struct search s = { .graph = graph,
			    .place = new_array(graph->count),
			    .node = new_array(graph->count),
			    .parent = new_array(graph->count) };

	number_nodes(&s);
	list_sources(&s);
	find_dominators(&s);

	struct holders holders = { .of = new_array(graph->count),
				   .order = new_array(graph->count) };

	search_by_rank(&holders, &s);
	free(s.place);
	free(s.node);
	free(s.parent);
	return holders;
}
