/* A heap snapshot by root and by type, and the growth from one snapshot to another. */
#include <string.h>

#include "analysis/display_name.h"
#include "report/heap.h"
#include "report/report.h"

#define DEFAULT_ROOTS 8
#define DEFAULT_TYPES 15
/* A longer path is shown without its middle. */
#define LONGEST_PATH 9
/* In a terminal, the roots that have less than this part of the first one's bytes are left out. */
#define LEAST_PART 200

static void on_sample(struct report *report, const struct sample *sample)
{
	heap_summary_add(report->state, &report->analysis->config.tables->frames, sample);
}

static struct error *finish(struct report *report)
{
	struct heap_summary *summary = report->state;

	heap_summary_finish(summary, report->options->type);
	report->remark = explain_view_limits(report->analysis, VIEW_HEAP);
	if (!report->analysis->heap.objects)
		report->missing = explain_empty_view(report->analysis, VIEW_HEAP);
	else if (!summary->total_objects && report->options->type)
		report->missing =
			xasprintf("No object's type has '%s' in its name.", report->options->type);
	return NULL;
}

static struct label format_amount(enum unit unit, int64_t amount, bool is_change)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%s%.40s",
		 amount < 0	     ? "-" :
		 is_change && amount ? "+" :
				       "",
		 format_weight(unit, labs(amount)).text);
	return label;
}

static char *shown_name(const struct report *report, const char *name)
{
	return report->options->verbose ? xstrdup(name) : display_short_type(name);
}

static void print_path(const struct report *report, const location_list *path)
{
	size_t hidden = report->options->verbose ? 0 : path->len - MIN(path->len, LONGEST_PATH);
	auto_vec struct buf line = { 0 };

	for (size_t i = 0; i < path->len; i++) {
		if (hidden && i == LONGEST_PATH / 2) {
			buf_printf(&line, " > (%zu more)", hidden);
			i += hidden;
		}
		auto_free char *name = shown_name(report, path->at[i]->function->name);
		buf_printf(&line, "%s%s", i ? " > " : "", name);
	}
	print_line(report->out, "%s", buf_string(&line));
}

static void print_tables(const struct report *report, bool is_change)
{
	const struct heap_summary *s = report->state;
	size_t rows = report->options->rows;

	fprintf(report->out, "\n%10s %6s  Root, and the chain of what holds most\n",
		is_change	      ? "Growth" :
		report->options->type ? "Size" :
					"Retained",
		is_change ? "" : "Share");
	for (const struct heap_root *root = s->roots.at;
	     root < s->roots.at + MIN(s->roots.len, rows ?: DEFAULT_ROOTS) &&
	     root->retained > (rows ? 0 : s->roots.at->retained / LEAST_PART);
	     root++) {
		fprintf(report->out, "%10s ",
			format_amount(UNIT_BYTES, root->retained, is_change).text);
		fprintf(report->out, is_change ? "        " : "%5.1f%%  ",
			percent(root->retained, s->total_bytes));
		print_path(report, &root->path);
	}
	fprintf(report->out, "\n%12s %10s %10s  Type\n", "Count", "Size", "Retained");
	for (const struct heap_type_total *type = s->types.at;
	     type < s->types.at + MIN(s->types.len, rows ?: DEFAULT_TYPES) && type->size > 0;
	     type++) {
		auto_free char *name = shown_name(report, type->type->name);
		print_line(report->out, "%12s %10s %10s  %s",
			   format_amount(UNIT_COUNT, type->count, is_change).text,
			   format_amount(UNIT_BYTES, type->size, is_change).text,
			   format_amount(UNIT_BYTES, type->retained, is_change).text, name);
	}
}

static void print(struct report *report)
{
	const struct heap_summary *s = report->state;
	const char *type = report->options->type;

	print_line(report->out, "%s in %s%s%s%s.", format_size(s->total_bytes).text,
		   format_counted(s->total_objects, "object").text, type ? " of " : "", type ?: "",
		   report->analysis->heap.problem ? ", in an INCOMPLETE snapshot" : "");
	print_tables(report, false);
	if (!type)
		fputs("\n--type NAME shows why one type's objects are alive, and the view 'tree' "
		      "every chain.\n",
		      report->out);
}

void heap_json_tables(struct json *json, const struct heap_summary *s, size_t rows)
{

	json_begin_array(json, "types");
	for (size_t i = 0; i < MIN(s->types.len, rows); i++) {
		json_begin_object(json, NULL);
		json_text(json, "name", s->types.at[i].type->name);
		json_int(json, "count", s->types.at[i].count);
		json_int(json, "size", s->types.at[i].size);
		json_int(json, "retained", s->types.at[i].retained);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "roots");
	for (size_t i = 0; i < MIN(s->roots.len, rows); i++) {
		json_begin_object(json, NULL);
		json_text(json, "name", s->roots.at[i].name);
		json_int(json, "retained", s->roots.at[i].retained);
		json_begin_array(json, "path");
		vec_each(frame, &s->roots.at[i].path)
			json_text(json, NULL, (*frame)->function->name);
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(struct report *report)
{
	const struct heap_summary *s = report->state;

	json_begin_object(&report->json, NULL);
	json_int(&report->json, "total_bytes", s->total_bytes);
	json_int(&report->json, "objects", s->total_objects);
	json_bool(&report->json, "incomplete", report->analysis->heap.problem);
	heap_json_tables(&report->json, s, report->options->rows ?: SIZE_MAX);
	json_end_object(&report->json);
}

static void print_diff(const struct report *before, struct report *after, bool as_json)
{
	const struct heap_summary *old = before->state;
	struct heap_summary *growth = after->state;
	int64_t bytes = growth->total_bytes, objects = growth->total_objects;
	bool is_incomplete = before->analysis->heap.problem || after->analysis->heap.problem;
	struct json *json = &after->json;

	heap_summary_subtract(growth, old);
	heap_summary_finish(growth, after->options->type);
	if (!as_json) {
		print_line(after->out, "Old: %s in %s. New: %s in %s.%s",
			   format_size(old->total_bytes).text,
			   format_counted(old->total_objects, "object").text,
			   format_size(bytes).text, format_counted(objects, "object").text,
			   is_incomplete ? " A snapshot is INCOMPLETE." : "");
		print_tables(after, true);
		return;
	}
	json_begin_object(json, NULL);
	json_int(json, "old_total", old->total_bytes);
	json_int(json, "new_total", bytes);
	json_int(json, "old_objects", old->total_objects);
	json_int(json, "new_objects", objects);
	json_bool(json, "incomplete", is_incomplete);
	heap_json_tables(json, growth, after->options->rows ?: SIZE_MAX);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	heap_summary_deinit(report->state);
}

const struct report_kind heap_report = {
	.name = "heap",
	.state_size = sizeof(struct heap_summary),
	.views = 1U << VIEW_HEAP,
	.ignores_requests = true,
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.print_diff = print_diff,
	.deinit = deinit,
};
