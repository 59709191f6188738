/* Folded stacks, for flame graph scripts: a line for each stack of one view. */
#include "analysis/call_tree.h"
#include "export/export.h"

static void on_sample(struct report *report, const struct sample *sample)
{
	struct call_tree *tree = report->state;

	tree->rare = report->analysis->config.tables->frames.rare->function;
	/* Flame graph scripts take the numbers for sample counts, so a CPU sample weighs 1. */
	call_tree_add(tree, sample->stack, sample->view == VIEW_CPU ? 1 : sample->weight);
}

static struct error *finish(struct report *report)
{
	const struct call_tree *tree = report->state;

	if (!tree->nodes.len)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	return NULL;
}

static const char *label_of(struct map *labels, const struct function *function)
{
	char **slot = map_intern_id(labels, function->index, sizeof(*slot));

	if (!*slot) {
		auto_free char *label = function_label(function);
		*slot = text_printable(label);
		for (char *separator; (separator = strchr(*slot, ';'));)
			*separator = ':';
	}
	return *slot;
}

static void print(struct report *report)
{
	const struct call_tree *tree = report->state;
	enum view view = report->options->view;
	bool in_microseconds = view != VIEW_CPU && view_info(view)->unit == UNIT_TIME;
	auto_map struct map labels = { 0 };
	auto_vec location_list stack = { 0 };

	for (uint32_t node = 1; node < tree->nodes.len; node++) {
		uint64_t weight = tree->nodes.at[node].self;
		if (!weight)
			continue;
		call_tree_stack(tree, node, &stack);
		for (size_t i = stack.len; i--;) {
			fputs(label_of(&labels, stack.at[i]->function), report->out);
			fputc(i ? ';' : ' ', report->out);
		}
		fprintf(report->out, "%lu\n", in_microseconds ? (weight + 500) / 1000 : weight);
	}
	map_each(char *, label, &labels)
		free(*label);
}

static void deinit(struct report *report)
{
	call_tree_deinit(report->state);
}

const struct report_kind folded_export = {
	.name = "folded",
	.state_size = sizeof(struct call_tree),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.deinit = deinit,
};
