/* The bodies of OTLP's two export requests, for a whole trace. Each process is a resource. */
#include "analysis/call_tree.h"
#include "export/export.h"
#include "export/otlp.h"
#include "report/request_notes.h"
#include "report/self_check.h"

#define MAX_SPAN_BYTES (60 * MIB)

struct resource {
	struct map trees; /* from a route's address, or NULL, to a `struct call_tree` */
	struct buf spans;
};

struct otlp_file {
	/* By process index plus 1. The first is for samples without a thread. */
	VEC(struct resource) resources;
	size_t span_bytes;
	uint64_t requests, left_out;
};

static void on_sample(struct report *report, const struct sample *sample)
{
	struct otlp_file *file = report->state;
	struct resource *resource =
		vec_slot(&file->resources, sample->thread ? sample->thread->process->index + 1 : 0);
	struct call_tree *tree = map_intern_id(
		&resource->trees, sample->request ? (uintptr_t)sample->request->route : 0,
		sizeof(*tree));

	tree->rare = report->analysis->config.tables->frames.rare->function;
	tree->by_line = !report->options->without_lines;
	call_tree_add(tree, sample->stack, sample->weight);
}

static void on_request(struct report *report, const struct request *request,
		       const struct critical_path *path)
{
	struct otlp_file *file = report->state;
	struct buf *spans = &vec_slot(&file->resources, request->process->index + 1)->spans;

	if (!request_deserves_spans(request, report->options->slower_than))
		return;
	file->requests++;
	file->left_out += file->span_bytes >= MAX_SPAN_BYTES;
	if (file->left_out)
		return;
	file->span_bytes -= spans->len;
	otlp_add_request(spans, &report->analysis->info, request, path);
	file->span_bytes += spans->len;
}

static struct error *finish_profiles(struct report *report)
{
	const struct otlp_file *file = report->state;

	report->remark = self_check_remark(report->analysis, report->options->view);
	if (!file->resources.len)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	return NULL;
}

static struct error *finish_spans(struct report *report)
{
	const struct otlp_file *file = report->state;

	if (!report->analysis->selected_requests)
		report->missing = request_notes_absence(report->analysis);
	else if (!file->requests)
		report->missing = xasprintf(
			"No request has failed, or taken %s or more. --slower-than sets that time.",
			format_time(report->options->slower_than).text);
	if (file->left_out)
		report->remark =
			xasprintf("The spans of the last %s are left out, as a server need not "
				  "take over %zu bytes. --from gives them.",
				  format_counted(file->left_out, "request").text, MAX_SPAN_BYTES);
	return NULL;
}

static label_list labels_of(const struct report *report, const struct resource *resource)
{
	const struct model *model = &report->analysis->model;
	size_t index = resource - ((const struct otlp_file *)report->state)->resources.at;
	const struct process *process =
		index ? model->processes.at[index - 1] : model_next_described(model, 0);
	label_list labels = { 0 };

	labels_of_process(&labels, process ?: &(struct process){ 0 }, MAX_LABELS);
	return labels;
}

static void add_tree(struct otlp_profiles *profiles, const struct call_tree *tree)
{
	const struct route *route = *(const struct route *const *)map_key(tree);
	auto_vec location_list stack = { 0 };

	for (uint32_t node = 1; node < tree->nodes.len; node++) {
		if (!tree->nodes.at[node].self)
			continue;
		call_tree_stack(tree, node, &stack);
		otlp_add_sample(profiles, stack_of(&stack), tree->nodes.at[node].self, NULL,
				route ? route->name : NULL);
	}
}

static void print_profiles(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct pprof_type type = pprof_type_of(report->options->view);
	struct otlp_file *file = report->state;
	struct otlp_profiles profiles = { 0 };

	vec_each(resource, &file->resources) {
		__attribute__((cleanup(labels_free))) label_list labels =
			labels_of(report, resource);
		map_each(const struct call_tree, tree, &resource->trees)
			add_tree(&profiles, tree);
		if (map_count(&resource->trees))
			otlp_end_profile(&profiles, &labels,
					 &(struct pprof_header){ .weight = type,
								 .period_type = type,
								 .period = 1,
								 .comment = report->remark },
					 a->info.start_utc + a->from - a->info.start,
					 analysis_duration(a));
	}
	auto_vec struct buf body = otlp_profiles_finish(&profiles);
	fwrite(body.at, 1, body.len, report->out);
}

static void print_spans(struct report *report)
{
	struct otlp_file *file = report->state;
	auto_vec struct buf body = { 0 };

	vec_each(resource, &file->resources) {
		__attribute__((cleanup(labels_free))) label_list labels =
			labels_of(report, resource);
		if (resource->spans.len)
			otlp_end_spans(&body, &labels, &resource->spans);
	}
	fwrite(buf_string(&body), 1, body.len, report->out);
}

static void deinit(struct report *report)
{
	struct otlp_file *file = report->state;

	vec_each(resource, &file->resources) {
		map_each(struct call_tree, tree, &resource->trees)
			call_tree_deinit(tree);
		map_clear(&resource->trees);
		vec_free(&resource->spans);
	}
	vec_free(&file->resources);
}

const struct report_kind otlp_profiles_export = {
	.name = "otlp-profiles",
	.state_size = sizeof(struct otlp_file),
	.on_sample = on_sample,
	.finish = finish_profiles,
	.print = print_profiles,
	.deinit = deinit,
};

const struct report_kind otlp_spans_export = {
	.name = "otlp-traces",
	.state_size = sizeof(struct otlp_file),
	.views = 1U << VIEW_STATES,
	.wants_paths = true,
	.on_request = on_request,
	.finish = finish_spans,
	.print = print_spans,
	.deinit = deinit,
};
