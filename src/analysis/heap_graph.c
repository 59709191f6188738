#include "analysis/heap_graph.h"

#include "base/text.h"
#include "clr/events.h"

#define TOO_LARGE "it has more objects, references or types than can be read"

#define CHUNK_BITS 9

enum { RANK_STATIC = 1, RANK_HANDLE, RANK_TEMPORARY };

/* Unlike a VEC's, the room that these arrays gain is not touched, and so takes no memory yet. */
static void make_room_for_nodes(struct heap_graph *g, size_t count)
{
	if (count < g->node_room)
		return;
	g->node_room = MAX(2 * g->node_room, count + 1024);
	g->nodes = xrealloc(g->nodes, g->node_room * sizeof(*g->nodes));
	g->sizes = xrealloc(g->sizes, g->node_room * sizeof(*g->sizes));
	g->addresses = xrealloc(g->addresses, g->node_room * sizeof(*g->addresses));
}

static uint32_t intern_type(struct heap_graph *g, const void *key, size_t len)
{
	bool added;
	uint32_t *index = map_intern(&g->type_ids, key, len, sizeof(*index), &added);

	if (added) {
		*index = g->types.len;
		vec_push(&g->types, (struct heap_type){ 0 });
	}
	return *index;
}

static uint32_t type_of(struct heap_graph *g, uint64_t id)
{
	if (id != g->last_type_id || !g->types.len)
		g->last_type = intern_type(g, &id, sizeof(id));
	g->last_type_id = id;
	return g->last_type;
}

static void add_node(struct heap_graph *g, const struct heap_entry *entry)
{
	make_room_for_nodes(g, g->objects);
	g->nodes[g->objects] = (struct heap_node){ MIN(g->claimed_edges, MAX_HEAP_EDGES),
						   type_of(g, entry->type) };
	g->sizes[g->objects] = MIN(entry->size, UINT32_MAX);
	if (entry->size >= UINT32_MAX)
		*(uint64_t *)map_intern_id(&g->huge_sizes, g->objects, sizeof(uint64_t)) =
			entry->size;
	g->addresses[g->objects++] = entry->address;
	g->claimed_edges += MIN(entry->edges, MAX_HEAP_EDGES);
}

static void add_edge(struct heap_graph *g, uint64_t target)
{
	if (g->edge_count == g->edge_room)
		g->targets = xrealloc(g->targets, (g->edge_room = 2 * g->edge_room + 1024) *
							  sizeof(*g->targets));
	g->targets[g->edge_count++] = target;
}

/* The runtime does not say which class a static field is in, so fields of one name are one root. */
static void add_root(struct heap_graph *g, const char *name, uint8_t rank, uint64_t target)
{
	uint32_t type = intern_type(g, name, strlen(name));

	if (!g->types.at[type].name)
		g->types.at[type] = (struct heap_type){ xstrdup(name), rank };
	vec_push(&g->roots, (struct heap_link){ type, target });
}

static void add_static(struct heap_graph *g, const struct heap_entry *entry)
{
	auto_free char *field = clr_text(entry->name);
	/* The field of a property is <Name>k__BackingField. */
	bool is_property = *field == '<' && text_ends(field, ">k__BackingField");
	auto_free char *name = xasprintf(
		"static %.*s", (int)(is_property ? strcspn(field, ">") - 1 : strlen(field)),
		field + is_property);

	add_root(g, name, RANK_STATIC, entry->address);
}

/* A readable name leaves out the class of a closure, which here is the very object. */
static char *name_of_type(struct cursor wide)
{
	auto_free char *name = clr_text(wide);
	const char *closure = strstr(name, "<>");

	return closure && closure < name + strcspn(name, "[") ? xstrdup(name) :
								clr_readable_type(wide);
}

static void add_entry(struct heap_graph *g, enum clr_event_id id, const struct heap_entry *entry)
{
	if (id == CLR_HEAP_NODES) {
		add_node(g, entry);
	} else if (id == CLR_HEAP_EDGES) {
		add_edge(g, entry->address);
	} else if (id == CLR_HEAP_TYPES) {
		uint32_t type = type_of(g, entry->type);

		if (!g->types.at[type].name && entry->name.len)
			g->types.at[type].name = name_of_type(entry->name);
	} else if (id == CLR_HEAP_STATICS) {
		add_static(g, entry);
	} else if (id == CLR_HEAP_DEPENDENT_HANDLES) {
		vec_push(&g->dependents, (struct heap_link){ entry->address, entry->other });
	} else if (id == CLR_HEAP_ROOTS && !entry->is_weak) {
		add_root(g,
			 entry->root_kind == ROOT_STACK	    ? "[local variables]" :
			 entry->root_kind == ROOT_FINALIZER ? "[finalizer queue]" :
			 entry->is_pinned		    ? "[pinned handles]" :
							      "[strong handles]",
			 entry->root_kind < ROOT_HANDLE ? RANK_TEMPORARY : RANK_HANDLE,
			 entry->address);
	}
}

static void forget_objects(struct heap_graph *g)
{
	g->objects = g->edge_count = g->claimed_edges = g->roots.len = g->dependents.len = 0;
	map_clear(&g->huge_sizes);
}

void heap_graph_add(struct heap_graph *g, const struct record *record)
{
	enum heap_dump_step step = heap_dump_follow(&g->dump, record);

	if (step == HEAP_DUMP_RESTART)
		forget_objects(g);
	if (step != HEAP_DUMP_ADD)
		return;

	struct heap_entries entries = heap_entries_of(record);
	struct heap_entry entry;

	if (g->objects >= MAX_HEAP_NODES || g->edge_count >= MAX_HEAP_EDGES ||
	    g->types.len >= MAX_HEAP_TYPES)
		g->problem = TOO_LARGE;
	while (!g->problem && heap_entries_next(&entries, &entry))
		add_entry(g, entries.id, &entry);
}

/*
 * Finds nodes by address. The runtime lists objects mostly in the order of their addresses, so the
 * hash table has only the first node of each run: ascending objects within one aligned chunk.
 */
struct finder {
	const uint64_t *addresses;
	uint32_t count;
	uint32_t *slots; /* nodes plus 1 */
	unsigned bits;
};

static bool continues_run(const struct finder *f, uint32_t node)
{
	return node && node < f->count && f->addresses[node] > f->addresses[node - 1] &&
	       f->addresses[node] >> CHUNK_BITS == f->addresses[node - 1] >> CHUNK_BITS;
}

static uint32_t *probe(const struct finder *f, uint64_t address, size_t step)
{
	return &f->slots[(hash_to_bits(address >> CHUNK_BITS, f->bits) + step) % (1UL << f->bits)];
}

static struct finder make_finder(const struct heap_graph *g)
{
	struct finder f = { .addresses = g->addresses, .count = g->objects, .bits = 1 };
	size_t runs = 0;

	for (uint32_t node = 0; node < f.count; node++)
		runs += !continues_run(&f, node);
	while (1UL << f.bits < 2 * runs)
		f.bits++;
	f.slots = xcalloc(1UL << f.bits, sizeof(*f.slots));
	for (uint32_t node = 0; node < f.count; node++) {
		uint32_t *slot;

		if (continues_run(&f, node))
			continue;
		for (size_t step = 0; *(slot = probe(&f, f.addresses[node], step)) &&
				      f.addresses[*slot - 1] != f.addresses[node];)
			step++;
		*slot = node + 1;
	}
	return f;
}

static uint32_t find_node(const struct finder *f, uint64_t address)
{
	for (uint32_t step = 0, slot; (slot = *probe(f, address, step)); step++) {
		uint32_t node = slot - 1;

		if (f->addresses[node] >> CHUNK_BITS != address >> CHUNK_BITS)
			continue;
		while (f->addresses[node] < address && continues_run(f, node + 1))
			node++;
		if (f->addresses[node] == address)
			return node;
	}
	return NO_NODE;
}

static int by_rank(const void *a, const void *b, void *context)
{
	const struct heap_link *x = a, *y = b;
	const struct heap_type *types = context;

	return COMPARE(types[x->source].rank, types[y->source].rank) ?:
		       COMPARE(x->source, y->source)		     ?:
								       COMPARE(x->target, y->target);
}

static void put_edge(struct heap_graph *g, size_t *count, uint32_t target)
{
	if (target != NO_NODE)
		g->edges[(*count)++] = target;
}

/* A dependent handle keeps its value alive as long as its key is, and so is an edge of the key's.
 */
static size_t resolve_objects(struct heap_graph *g, const struct finder *finder)
{
	size_t count = 0, next = 0;

	vec_each(link, &g->dependents)
		link->source = find_node(finder, link->source);
	vec_sort(&g->dependents, compare_leading_u64);
	g->nodes[g->objects].first_edge = MIN(g->claimed_edges, MAX_HEAP_EDGES);
	for (uint32_t node = 0; node < g->objects; node++) {
		size_t edge = g->nodes[node].first_edge,
		       end = MIN(g->nodes[node + 1].first_edge, g->edge_count);

		for (g->nodes[node].first_edge = count; edge < end; edge++)
			put_edge(g, &count, find_node(finder, g->targets[edge]));
		for (; next < g->dependents.len && g->dependents.at[next].source == node; next++)
			put_edge(g, &count, find_node(finder, g->dependents.at[next].target));
	}
	return count;
}

static void begin_root(struct heap_graph *g, uint32_t type, size_t first_edge)
{
	g->nodes[g->count] = (struct heap_node){ first_edge, type };
	g->sizes[g->count++] = 0;
}

static void resolve_roots(struct heap_graph *g, const struct finder *finder, size_t count)
{
	if (g->roots.len)
		qsort_r(g->roots.at, g->roots.len, sizeof(*g->roots.at), by_rank, g->types.at);
	g->count = g->objects;
	vec_each(root, &g->roots) {
		if (root == g->roots.at || root->source != root[-1].source)
			begin_root(g, root->source, count);
		put_edge(g, &count, find_node(finder, root->target));
	}
	vec_push(&g->types, (struct heap_type){ xstrdup("[.NET Roots]"), RANK_STATIC });
	begin_root(g, g->types.len - 1, count);
	for (uint32_t root = g->objects; root + 1 < g->count; root++)
		put_edge(g, &count, root);
	g->nodes[g->count].first_edge = count;
}

static void free_input(struct heap_graph *g)
{
	if (!g->keeps_addresses) {
		free(g->addresses);
		g->addresses = NULL;
	}
	free(g->targets);
	g->targets = NULL;
	map_clear(&g->type_ids);
	vec_free(&g->roots);
	vec_free(&g->dependents);
}

void heap_graph_finish(struct heap_graph *g)
{
	if (!g->objects)
		return;
	if (g->claimed_edges != g->edge_count)
		g->problem = g->problem ?: "some of its objects or references are missing";
	make_room_for_nodes(g, g->objects + g->roots.len + 2);

	const struct finder finder = make_finder(g);

	g->edges = xmalloc((g->edge_count + g->dependents.len + 2 * g->roots.len + 1) *
			   sizeof(*g->edges));
	resolve_roots(g, &finder, resolve_objects(g, &finder));
	free(finder.slots);
	free_input(g);
}

void heap_graph_deinit(struct heap_graph *g)
{
	free_input(g);
	vec_each(type, &g->types)
		free(type->name);
	vec_free(&g->types);
	map_clear(&g->huge_sizes);
	free(g->addresses);
	free(g->nodes);
	free(g->sizes);
	free(g->edges);
}
