#include "analysis/heap_tree.h"

#include "analysis/dominators.h"

#define RECURSION_DISTANCE 3
#define MAX_DEPTH 200
#define MAX_BRANCHES 300000

struct branch {
	uint32_t parent, depth, root;
	const struct location *frame;
	uint64_t bytes, objects;
	const struct location *last_frame; /* the last child that was asked for, and that child */
	uint32_t last_child;
};

struct heap_tree {
	VEC(struct branch) branches; /* The first stands above the roots. */
	struct map children;
	const struct location *rare;
};

static uint32_t add_branch(struct heap_tree *t, uint32_t parent, const struct location *frame)
{
	const struct branch *above = &t->branches.at[parent];
	struct branch branch = { parent, above->depth + 1, above->root ?: t->branches.len,
				 .frame = frame };

	vec_push(&t->branches, branch);
	return t->branches.len - 1;
}

static uint32_t child_of(struct heap_tree *t, uint32_t parent, const struct location *frame)
{
	const struct branch *above = &t->branches.at[parent];
	uint64_t key = (uint64_t)parent << 32 | frame->function->index;
	const uint32_t *known = map_find_id(&t->children, key);

	if (known)
		return *known;
	for (uint32_t at = parent, distance = 0; at && distance < RECURSION_DISTANCE;
	     at = t->branches.at[at].parent, distance++) {
		if (t->branches.at[at].frame == frame)
			return at;
	}
	/* Where there is no more room, an object keeps its type and its root. */
	if (above->depth > 2 && (above->depth >= MAX_DEPTH || t->branches.len >= MAX_BRANCHES))
		return child_of(t, child_of(t, above->root, t->rare), frame);
	return *(uint32_t *)map_intern_id(&t->children, key, sizeof(uint32_t)) =
		       add_branch(t, parent, frame);
}

static uint32_t add_object(struct heap_tree *t, uint32_t parent, const struct location *frame,
			   uint64_t size)
{
	uint32_t child = t->branches.at[parent].last_frame == frame ?
				 t->branches.at[parent].last_child :
				 child_of(t, parent, frame);

	t->branches.at[parent].last_frame = frame;
	t->branches.at[parent].last_child = child;
	t->branches.at[child].bytes += size;
	t->branches.at[child].objects += size > 0;
	return child;
}

static void build(struct heap_tree *t, const struct heap_graph *g, struct frames *frames)
{
	struct holders holders = holders_find(g);
	auto_free uint32_t *order = holders.order;
	/* An element is a node's holder at first, and then its branch. */
	auto_free uint32_t *branch_of = holders.of;
	auto_vec location_list labels = { 0 };
	/* The queue that holds all timers says nothing of any one, so a timer counts as a root. */
	const struct location *timer = frames_marker(frames, "System.Threading.TimerQueueTimer");

	vec_reserve(&labels, g->types.len);
	vec_each(type, &g->types)
		vec_push(&labels, frames_marker(frames, type->name ?: "[unknown type]"));
	branch_of[g->count - 1] = 0;
	for (const uint32_t *node = order; node < order + holders.count; node++) {
		const struct location *label = labels.at[g->nodes[*node].type];
		uint32_t holder = label == timer ?
					  child_of(t, 0, frames_marker(frames, "[timer]")) :
					  branch_of[branch_of[*node]];
		branch_of[*node] = add_object(t, holder, label, heap_node_size(g, *node));
	}
	for (uint32_t node = 0; node < g->objects; node++) {
		if (branch_of[node] == NO_NODE)
			add_object(t, child_of(t, 0, frames_marker(frames, "[no known root]")),
				   labels.at[g->nodes[node].type], heap_node_size(g, node));
	}
}

void heap_tree_visit(const struct heap_graph *graph, struct frames *frames,
		     heap_stack_visitor *visit, void *context)
{
	struct heap_tree t = { .rare = frames->rare };
	auto_vec location_list stack = { 0 };

	vec_push(&t.branches, (struct branch){ 0 });
	build(&t, graph, frames);
	map_clear(&t.children);
	vec_each(branch, &t.branches) {
		stack.len = 0;
		for (const struct branch *at = branch; at->frame; at = &t.branches.at[at->parent])
			vec_push(&stack, at->frame);
		if (branch->objects)
			visit(context, stack_of(&stack), branch->bytes, branch->objects);
	}
	vec_free(&t.branches);
}
