/* The call tree: from the roots of threads, or the callees or callers of one method. */
#include <sys/ioctl.h>

#include "analysis/attribution.h"
#include "analysis/call_tree.h"
#include "report/async_plumbing.h"
#include "report/report.h"

#define DEFAULT_WIDTH 120
#define FIGURES_WIDTH 30
/* Indentation leaves at least this many columns for a name. */
#define NAME_WIDTH 30
#define DEEPEST_INDENT 80

struct branch {
	uint64_t parent; /* It has to come first, as vec_count_at_most() searches by it. */
	uint64_t total;
	uint32_t node;
};

struct tree {
	struct call_tree calls;
	/* By function index, whether it is the method: 0 not yet known, 1 no, 2 yes. */
	VEC(uint8_t) matches;
	VEC(uint8_t) is_plumbing; /* likewise, whether it is async plumbing */
	bool has_folded;
	location_list folded, stack;
	uint64_t total;
	VEC(struct branch) branches; /* the nodes that are shown, by parent, heaviest first */
};

static bool matches(struct tree *tree, const struct function *function, const char *method)
{
	uint8_t *match = vec_slot(&tree->matches, function->index);

	*match = *match ?: 1 + function_matches(function, method);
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

/* Returns `stack` without async plumbing. The leaf stays, for its self time, as does the method. */
static struct stack without_plumbing(struct tree *tree, struct stack stack, const char *method)
{
	tree->folded.len = 0;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct function *function = stack_function(stack, i);
		uint8_t *is_plumbing = vec_slot(&tree->is_plumbing, function->index);
		*is_plumbing = *is_plumbing ?: 1 + function_is_async_plumbing(function);
		bool folds = i && (*is_plumbing == 2 ||
				   function_starts_state_machine(
					   function, (*vec_last(&tree->folded))->function));
		if (!folds || (method && matches(tree, function, method)))
			vec_push(&tree->folded, stack.frames[i]);
	}
	tree->has_folded |= tree->folded.len < stack.depth;
	return stack_of(&tree->folded);
}

static void on_sample(struct report *report, const struct sample *sample)
{
	const struct report_options *options = report->options;
	struct tree *tree = report->state;
	struct stack stack = options->verbose || options->method ? sample->stack :
								   without_start_up(sample->stack);
	uint32_t found = UINT32_MAX;

	if (options->compact)
		stack = without_plumbing(tree, stack, options->method);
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
	report->remark = explain_view_limits(report->analysis, report->options->view);
	if (!tree->total)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	else if (!nodes[0].total)
		return no_such_method(report->options->method);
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

/* Where a row of the tree goes. */
struct place {
	uint64_t depth;
	size_t indent, width; /* in columns; `width` is that of the terminal */
};

/* Cuts `text` to `width` characters, of which the last three are then dots. */
static void cut_to_width(char *text, size_t width)
{
	const char *end = text, *dots = text;

	for (size_t count = 0; *end && count < width; count++) {
		dots = count + 3 == width ? end : dots;
		text_next(&end);
	}
	if (*end)
		memcpy(text + (dots - text), "...", sizeof("..."));
}

static void print_row(const struct report *report, const struct call_node *node, struct place place,
		      const char *bullet)
{
	const struct report_options *options = report->options;
	const struct tree *tree = report->state;
	enum unit unit = view_info(options->view)->unit;
	size_t deepest =
		options->compact ? place.width - FIGURES_WIDTH - NAME_WIDTH : DEEPEST_INDENT;
	/* The method that was asked for keeps its full name, which shows what has matched. */
	auto_free char *name = options->compact && (place.depth || !options->method) ?
				       display_short_name(node->function) :
				       display_label(node->function);
	auto_free char *level =
		place.indent > deepest ? xasprintf("%lu: ", place.depth) : xstrdup("");
	auto_free char *row = xasprintf(
		"%7.2f%% %9s %9s  %*s%s%s%s", percent(node->total, tree->total),
		format_weight(unit, node->total).text,
		node->self && !options->callers ? format_weight(unit, node->self).text : "",
		(int)MIN(place.indent, deepest), "", bullet, level, name);
	auto_free char *safe = text_printable(row);

	if (options->compact)
		cut_to_width(safe, place.width);
	fprintf(report->out, "%s\n", safe);
}

/* In a compact tree, only a fork indents: each of its branches begins with "+". */
static void print_children(const struct report *report, uint32_t parent, struct place place)
{
	const struct tree *tree = report->state;
	size_t first, end = children(report, parent, place.depth, &first);
	bool compact = report->options->compact, forks = end - first > 1;
	struct place below = { place.depth + 1, place.indent + (forks || !compact ? 2 : 0),
			       place.width };

	for (size_t i = first; i < end; i++) {
		uint32_t node = tree->branches.at[i].node;
		print_row(report, &tree->calls.nodes.at[node], place, compact && forks ? "+ " : "");
		print_children(report, node, below);
	}
}

static void print(struct report *report)
{
	const struct tree *tree = report->state;
	struct winsize window = { 0 };

	ioctl(report->output->fd, TIOCGWINSZ, &window);
	fprintf(report->out, "%8s %9s %9s  Function%s\n", "Share", "Total",
		report->options->callers ? "" : "Self",
		report->options->callers ? ", then its callers" : "");
	print_children(report, 0,
		       (struct place){ .width = MAX(window.ws_col ?: DEFAULT_WIDTH,
						    FIGURES_WIDTH + NAME_WIDTH) });
	if (tree->has_folded)
		fputs("\nAsync plumbing is left out. --verbose shows it, and full names.\n",
		      report->out);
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
	json_text(json, "direction", report->options->callers ? "callers" : "callees");
	json_weight(json, "total", view_info(report->options->view)->unit, tree->total);
	json_children(report, 0, 0);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	struct tree *tree = report->state;

	call_tree_deinit(&tree->calls);
	vec_free(&tree->matches);
	vec_free(&tree->is_plumbing);
	vec_free(&tree->folded);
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
