/* The call tree: from the roots of threads, or the callees or callers of one method. */
#include "analysis/call_tree.h"
#include "report/report.h"

#define NAME_WIDTH 90
#define DEEPEST_INDENT 40

struct branch {
	uint64_t parent; /* It has to come first, as vec_count_at_most() searches by it. */
	uint64_t total;
	uint32_t node;
};

struct tree {
	struct call_tree calls;
	/* By function index, whether it is the method: 0 not yet known, 1 no, 2 yes. */
	VEC(uint8_t) matches;
	location_list stack;
	uint64_t total;
	VEC(struct branch) branches; /* the nodes that are shown, by parent, heaviest first */
};

static bool matches(struct tree *tree, const struct function *function, const char *method)
{
	uint8_t *match = vec_slot(&tree->matches, function->index);

	if (!*match) {
		auto_free char *label = function_label(function);
		*match = 1 + (strcasestr(label, method) != NULL);
	}
	return *match == 2;
}

/*
 * Returns `stack` without the host's and the runtime's frames at the root of every managed thread.
 */
static struct stack without_start_up(struct stack stack)
{
	for (uint32_t depth = stack.depth;
	     depth && stack_function(stack, depth - 1)->kind != MODULE_MARKER; depth--) {
		if (stack_function(stack, depth - 1)->kind == MODULE_MANAGED)
			return (struct stack){ stack.frames, depth };
	}
	return stack;
}

static void on_sample(struct report *report, const struct sample *sample)
{
	const struct report_options *options = report->options;
	struct tree *tree = report->state;
	struct stack stack = options->verbose || options->method ? sample->stack :
								   without_start_up(sample->stack);
	uint32_t found = UINT32_MAX;

	tree->calls.rare = report->analysis->config.tables->frames.rare->function;
	tree->total += sample->weight;
	if (!options->method) {
		call_tree_add(&tree->calls, stack, sample->weight);
		return;
	}
	/* In a recursion, callees count from the outermost call, and callers from the innermost. */
	for (uint32_t i = 0; i < stack.depth && !(options->callers && found < i); i++)
		found = matches(tree, stack_function(stack, i), options->method) ? i : found;
	if (found == UINT32_MAX)
		return;
	if (!options->callers) {
		call_tree_add(&tree->calls, (struct stack){ stack.frames, found + 1 },
			      sample->weight);
		return;
	}
	uint32_t depth =
		options->verbose ? stack.depth : MAX(without_start_up(stack).depth, found + 1);
	tree->stack.len = 0;
	while (depth-- > found)
		vec_push(&tree->stack, stack.frames[depth]);
	call_tree_add(&tree->calls, stack_of(&tree->stack), sample->weight);
}

static int by_parent(const void *a, const void *b)
{
	const struct branch *x = a, *y = b;
	return COMPARE(x->parent, y->parent)	   ?:
		       COMPARE(y->total, x->total) ?:
						     COMPARE(x->node, y->node);
}

static struct error *finish(struct report *report)
{
	struct tree *tree = report->state;

	call_tree_sum(&tree->calls);
	const struct call_node *nodes = tree->calls.nodes.at;
	if (!tree->total)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	else if (!nodes[0].total)
		return error_remedy(error_with(STATUS_ARGUMENT,
					       "no frame in this view has '%s' in its name",
					       report->options->method),
				    "the view topN with --inclusive lists the frames");
	for (uint32_t i = 1; i < tree->calls.nodes.len; i++) {
		if (percent(nodes[i].total, nodes[0].total) >= report->options->least_percent)
			vec_push(&tree->branches,
				 (struct branch){ nodes[i].parent, nodes[i].total, i });
	}
	vec_sort(&tree->branches, by_parent);
	return NULL;
}

/* Finds the shown children of `node`. They are the branches from `*first` up to the result. */
static size_t children(const struct report *report, uint32_t node, uint64_t depth, size_t *first)
{
	const struct tree *tree = report->state;

	*first = node ? vec_count_at_most(&tree->branches, node - 1) : 0;
	return report->options->depth && depth >= report->options->depth ?
		       *first :
		       vec_count_at_most(&tree->branches, node);
}

static void print_children(const struct report *report, uint32_t parent, uint64_t depth)
{
	const struct tree *tree = report->state;
	enum unit unit = view_info(report->options->view)->unit;
	size_t first, end = children(report, parent, depth, &first);

	for (size_t i = first; i < end; i++) {
		const struct call_node *node = &tree->calls.nodes.at[tree->branches.at[i].node];
		auto_free char *label = short_label(
			node->function, report->options->verbose ? SIZE_MAX : NAME_WIDTH);
		auto_free char *level =
			depth > DEEPEST_INDENT ? xasprintf("%lu: ", depth) : xstrdup("");
		print_line(report->out, "%7.2f%% %9s %9s  %*s%s%s",
			   percent(node->total, tree->total), format_weight(unit, node->total).text,
			   node->self && !report->options->callers ?
				   format_weight(unit, node->self).text :
				   "",
			   2 * (int)MIN(depth, DEEPEST_INDENT), "", level, label);
		print_children(report, tree->branches.at[i].node, depth + 1);
	}
}

static void print(struct report *report)
{

	fprintf(report->out, "%8s %9s %9s  Function%s\n", "Share", "Total",
		report->options->callers ? "" : "Self",
		report->options->callers ? ", then its callers" : "");
	print_children(report, 0, 0);
}

static void json_children(struct report *report, uint32_t parent, uint64_t depth)
{
	const struct tree *tree = report->state;
	enum unit unit = view_info(report->options->view)->unit;
	struct json *json = &report->json;
	size_t first, end = children(report, parent, depth, &first);

	json_begin_array(json, "children");
	for (size_t i = first; i < end; i++) {
		const struct call_node *node = &tree->calls.nodes.at[tree->branches.at[i].node];
		json_begin_object(json, NULL);
		json_function(json, "name", node->function);
		json_weight(json, "total", unit, node->total);
		json_weight(json, "self", unit, node->self);
		json_children(report, tree->branches.at[i].node, depth + 1);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(struct report *report)
{
	const struct tree *tree = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_view(json, report->options);
	json_string(json, "direction", report->options->callers ? "callers" : "callees");
	json_weight(json, "total", view_info(report->options->view)->unit, tree->total);
	json_children(report, 0, 0);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	struct tree *tree = report->state;

	call_tree_deinit(&tree->calls);
	vec_free(&tree->matches);
	vec_free(&tree->stack);
	vec_free(&tree->branches);
}

const struct report_kind tree_report = {
	.name = "tree",
	.state_size = sizeof(struct tree),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
