/* The self-contained HTML page. This file gathers its data, and page/page.js draws it. */
#include "analysis/attribution.h"
#include "analysis/findings.h"
#include "analysis/runtime_support.h"
#include "base/clock.h"
#include "base/config.h"
#include "report/overview.h"
#include "report/page_data.h"

#define MAX_PAUSES 50000

struct page {
	struct findings findings;
	struct page_data data;
	bool has_view[VIEWS];
	VEC(const struct function *) functions; /* the functions that the page names */
	VEC(uint32_t) name_ids; /* by function index: its place in `functions`, plus 1 */
};

static void on_sample(struct report *report, const struct sample *sample)
{
	struct page *page = report->state;

	if (FINDING_VIEWS & 1U << sample->view)
		findings_add(&page->findings, sample);
	page->has_view[sample->view] = true;
	/* Running time is left out here, as page.js adds the CPU view to the thread-time view. */
	if (sample->view == VIEW_GC_TRIGGERS ||
	    (sample->view == VIEW_THREAD_TIME && sample->state == STATE_RUNNING))
		return;
	page_data_add(&page->data, report->analysis, sample);
}

static struct error *finish(struct report *report)
{
	struct page *page = report->state;

	findings_finish(&page->findings, report->analysis);
	page_data_finish(&page->data, analysis_duration(report->analysis));
	return NULL;
}

/* Returns the function's index in the page's list of names, which is written last. */
static uint32_t name_index(struct page *page, const struct function *function)
{
	uint32_t *id = vec_slot(&page->name_ids, function->index);

	if (!*id) {
		vec_push(&page->functions, function);
		*id = page->functions.len;
	}
	return *id - 1;
}

/* Writes "nodes": the parent and the name of each node, from node 1 on. */
static void put_tree(struct json *json, struct page *page)
{
	const struct page_data *data = &page->data;

	json_begin_array(json, "nodes");
	for (size_t i = 1; i < data->node_ids.len; i++) {
		const struct call_node *node = &data->tree.nodes.at[i];
		if (!data->node_ids.at[i])
			continue;
		json_uint(json, NULL, data->node_ids.at[node->parent] - 1);
		json_uint(json, NULL, name_index(page, node->function));
	}
	json_end_array(json);
}

static void put_name(struct json *json, const char *key, const struct function *function)
{
	auto_free char *label = function ? display_label(function) : NULL;

	json_string(json, key, label);
}

static void put_names(struct json *json, const struct page *page)
{
	json_begin_array(json, "names");
	vec_each(function, &page->functions)
		put_name(json, NULL, *function);
	json_end_array(json);
	json_begin_array(json, "kinds");
	vec_each(function, &page->functions)
		json_uint(json, NULL,
			  function_is_user_code(*function) ? MODULE_KINDS : (*function)->kind);
	json_end_array(json);
}

/*
 * Writes "functions", with the name, the self weight and the total weight of each function. Then
 * writes "selfNames", with a node and a name for each node whose self time goes to another function
 * than its own.
 */
static void put_self_times(struct json *json, struct page *page, enum view view)
{
	const struct page_data *data = &page->data;

	json_begin_array(json, "functions");
	vec_each(row, &data->tops[view].rows) {
		json_uint(json, NULL, name_index(page, row->function));
		json_uint(json, NULL, row->exclusive);
		json_uint(json, NULL, row->inclusive);
	}
	json_end_array(json);
	json_begin_array(json, "selfNames");
	for (size_t i = 0; i < data->self_functions[view].len; i++) {
		if (!data->self_functions[view].at[i] || !data->node_ids.at[i])
			continue;
		json_uint(json, NULL, data->node_ids.at[i] - 1);
		json_uint(json, NULL, name_index(page, data->self_functions[view].at[i]));
	}
	json_end_array(json);
}

/*
 * Writes five numbers for each entry of `view`: node, thread, start and length in microseconds, and
 * weight.
 */
static void put_entries(struct json *json, const char *key, const struct page_data *data,
			enum view view, uint64_t duration)
{
	json_begin_array(json, key);
	vec_each(entry, &data->entries) {
		if (entry->view != view)
			continue;
		uint64_t start = MIN(entry->start, duration - MIN(duration, MICROSECOND));
		json_uint(json, NULL,
			  view == VIEW_STATES ? entry->node : data->node_ids.at[entry->node] - 1);
		json_uint(json, NULL, entry->thread);
		json_uint(json, NULL, start / MICROSECOND);
		json_uint(json, NULL, MAX(MIN(entry->length, duration - start) / MICROSECOND, 1));
		json_uint(json, NULL, entry->weight);
	}
	json_end_array(json);
}

/* Writes "sums": pairs of node and weight. */
static void put_sums(struct json *json, const struct page_data *data, enum view view)
{
	json_begin_array(json, "sums");
	for (size_t i = 0; i < data->sums[view].len; i++) {
		if (!data->sums[view].at[i])
			continue;
		json_uint(json, NULL, data->node_ids.at[i] - 1);
		json_uint(json, NULL, data->sums[view].at[i]);
	}
	json_end_array(json);
}

static void put_views(struct report *report)
{
	const struct analysis *a = report->analysis;
	struct page *page = report->state;
	struct json *json = &report->json;

	json_begin_array(json, "views");
	for (enum view view = 0; view < NAMED_VIEWS + (report->options->event_name != NULL);
	     view++) {
		auto_free char *missing = page->has_view[view] ? NULL : explain_empty_view(a, view);
		const char *event_name = view == VIEW_EVENT ? report->options->event_name : NULL;
		json_begin_object(json, NULL);
		json_view(json, &(struct report_options){ .view = view, .event_name = event_name });
		json_string(json, "title", event_name ?: view_info(view)->title);
		json_string(json, "missing", missing);
		put_self_times(json, page, view);
		put_sums(json, &page->data, view);
		put_entries(json, "entries", &page->data, view, analysis_duration(a));
		json_end_object(json);
	}
	json_end_array(json);
	json_uint(json, "firstView", report->options->view);
}

static void put_timeline(struct json *json, const struct page *page, const struct analysis *a)
{
	json_begin_array(json, "threads"); /* The first stands for records without a thread. */
	json_string(json, NULL, "no thread");
	vec_each(thread, &a->model.threads) {
		auto_free char *label = xasprintf("%s %u", (*thread)->name, (*thread)->tid);
		json_string(json, NULL, label);
	}
	json_end_array(json);
	put_entries(json, "states", &page->data, VIEW_STATES, analysis_duration(a));
	auto_vec struct buf pause_totals = { 0 };
	if (a->pause_totals.count || a->pause_totals.unknown)
		interval_totals_put(&pause_totals, "GC pauses", &a->pause_totals);
	json_string(json, "pauseTotals", buf_string(&pause_totals));
	json_begin_array(json, "pauses");
	for (size_t i = 0; i < MIN(a->pauses.len, MAX_PAUSES); i++) {
		const struct gc_pause *pause = &a->pauses.at[i];
		json_begin_object(json, NULL);
		json_uint(json, "start", (pause->start - a->from) / MICROSECOND);
		json_uint(json, "length", (pause->end - pause->start) / MICROSECOND);
		json_uint(json, "generation", pause->generation);
		json_string(json, "reason", gc_reason_name(pause->reason));
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "throttled");
	vec_each(throttled, &a->throttling)
		json_uint(json, NULL, (throttled->time - a->from) / MICROSECOND);
	json_end_array(json);
}

static void put_text(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct page *page = report->state;
	const struct process *first = model_next_described(&a->model, 0);
	auto_free char *heading = overview_heading(a);
	auto_free char *overview = NULL;
	struct json *json = &report->json;
	size_t size = 0;

	if (!first || model_next_described(&a->model, first->index + 1))
		json_string(json, "title", "Trace");
	else
		json_string(json, "title",
			    first->entry_assembly && *first->entry_assembly ?
				    first->entry_assembly :
				    first->name);
	json_begin_array(json, "heading");
	auto_free char *processes = overview_processes(&a->model);
	for (char *rest = processes, *line; (line = text_next_item(&rest, "\n"));)
		json_string(json, NULL, line);
	json_string(json, NULL, heading);
	json_end_array(json);
	FILE *text = open_memstream(&overview, &size);
	if (text) {
		overview_print(text, &a->stats, true);
		fprintf(text, "This page tells times apart to %s.%s\n",
			format_time(page->data.slot).text,
			page->data.sums_pruned ? " Its rarest stacks are merged as [rare stacks]." :
						 "");
		if (page->data.entries_pruned)
			fputs("When you choose a thread or a range, the page merges more stacks. "
			      "To see them, make a page with --thread, --from or --to.\n",
			      text);
		auto_free char *note = runtime_support_note(&a->model);
		if (note)
			fprintf(text, "%s\n", note);
		if (a->pauses.len > MAX_PAUSES)
			fprintf(text, "Its timeline shows the first %d GC pauses.\n", MAX_PAUSES);
		for (enum view view = 0; view < NAMED_VIEWS; view++) {
			auto_free char *limits = explain_view_limits(a, view);
			if (limits)
				fprintf(text, "%s: %s\n", view_info(view)->title, limits);
		}
		fclose(text);
	}
	json_string(json, "overview", overview ?: "");
	auto_free char *warning = overview_warning(&a->stats);
	json_string(json, "warning", warning);
	json_begin_array(json, "findings");
	vec_each(finding, &page->findings.list) {
		json_begin_object(json, NULL);
		json_string(json, "text", finding->text);
		json_uint(json, "view", finding->view);
		put_name(json, "method", finding->function);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(struct report *report)
{
	struct page *page = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_uint(json, "duration", MAX(analysis_duration(report->analysis) / MICROSECOND, 1));
	put_text(report);
	put_tree(json, page);
	put_views(report);
	put_names(json, page);
	put_timeline(json, page, report->analysis);
	json_end_object(json);
}

/* Prints the template, and fills in its {{page.css}}, {{page.js}} and {{data}}. */
static void print(struct report *report)
{
	const char *text = builtin_text("src/report/page/page.html");

	for (const char *open; (open = strstr(text, "{{"));) {
		size_t len = strcspn(open + 2, "}");
		auto_free char *path = xasprintf("src/report/page/%.*s", (int)len, open + 2);
		fwrite(text, 1, open - text, report->out);
		if (text_ends(path, "/data"))
			print_json(report);
		else
			fputs(builtin_text(path), report->out);
		text = open + len + 4;
	}
	fputs(text, report->out);
}

static void deinit(struct report *report)
{
	struct page *page = report->state;

	findings_deinit(&page->findings);
	page_data_deinit(&page->data);
	vec_free(&page->functions);
	vec_free(&page->name_ids);
}

const struct report_kind page_report = {
	.name = "page",
	.state_size = sizeof(struct page),
	.views = ((1U << VIEWS) - 1) & ~(1U << VIEW_EVENT),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.deinit = deinit,
};
