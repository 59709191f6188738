/* The topN report, and the difference between two topN reports. */
#include "analysis/top.h"

#include "report/self_check.h"

#define DEFAULT_ROWS 5
#define DEFAULT_DIFF_ROWS 10
#define NAME_WIDTH 70
#define SMALLEST_CHANGE 0.005

static void on_sample(struct report *report, const struct sample *sample)
{
	top_add(report->state, sample->stack, sample->self, sample->weight);
}

static struct error *finish(struct report *report)
{
	struct top *top = report->state;

	top_sort(top, report->options->inclusive);
	report->remark = explain_view_limits(report->analysis, report->options->view);
	if (!top->stacks)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	return NULL;
}

static size_t row_count(const struct report *report)
{
	const struct top *top = report->state;
	return MIN(top->rows.len, report->options->rows ?: DEFAULT_ROWS);
}

static char *row_label(const struct report *report, const struct function *function)
{
	return short_label(function, report->options->verbose ? SIZE_MAX : NAME_WIDTH);
}

static void print(struct report *report)
{
	const struct report_options *options = report->options;
	const struct top *top = report->state;
	enum unit unit = view_info(options->view)->unit;
	auto_free char *title = xasprintf("Top %zu Functions (%s)", row_count(report),
					  options->inclusive ? "Inclusive" : "Exclusive");
	int width = NAME_WIDTH;

	for (size_t i = 0; i < row_count(report); i++) {
		auto_free char *label = row_label(report, top->rows.at[i].function);
		width = MAX(width, (int)MIN(strlen(label), 2 * NAME_WIDTH));
	}
	/* The two percentages end each row, as they do in dotnet-trace. */
	print_line(report->out, "%-*s %9s %10s %10s", width + 5, title, unit_heading(unit),
		   "Inclusive", "Exclusive");
	for (size_t i = 0; i < row_count(report); i++) {
		const struct top_row *row = &top->rows.at[i];
		auto_free char *label = row_label(report, row->function);
		print_line(report->out, "%3zu. %-*s %9s %9.2f%% %9.2f%%", i + 1, width, label,
			   format_weight(unit, options->inclusive ? row->inclusive : row->exclusive)
				   .text,
			   percent(row->inclusive, top->total),
			   percent(row->exclusive, top->total));
	}
	auto_free char *remark = self_check_remark(report->analysis, options->view);
	if (remark)
		fprintf(report->out, "\n%s\n", remark);
}

static void print_json(struct report *report)
{
	const struct top *top = report->state;
	enum unit unit = view_info(report->options->view)->unit;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_view(json, report->options);
	json_weight(json, "total", unit, top->total);
	self_check_json_unexplained(json, report->analysis, report->options->view);
	json_uint(json, "stacks", top->stacks);
	json_begin_array(json, "rows");
	for (size_t i = 0; i < row_count(report); i++) {
		const struct top_row *row = &top->rows.at[i];
		json_begin_object(json, NULL);
		json_function(json, "name", row->function);
		json_weight(json, "exclusive", unit, row->exclusive);
		json_weight(json, "inclusive", unit, row->inclusive);
		json_number(json, "exclusive_percent", percent(row->exclusive, top->total));
		json_number(json, "inclusive_percent", percent(row->inclusive, top->total));
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	top_deinit(report->state);
}

struct change {
	const struct function *function;
	uint64_t weight[2]; /* before and after */
	double share[2];
};

typedef VEC(struct change) change_list;

static double share_change(const struct change *change)
{
	return change->share[1] - change->share[0];
}

static int by_gain(const void *a, const void *b)
{
	const struct change *x = a, *y = b;
	return COMPARE(share_change(y), share_change(x)) ?:
		       COMPARE(x->function->index, y->function->index);
}

/*
 * Lists each function's change in share, greatest gain first. Functions are matched by label,
 * because a rebuilt library has other `struct function`s under the same names.
 */
static void compare(const struct report *before, const struct report *after, change_list *out)
{
	auto_map struct map changes = { 0 };

	for (int side = 0; side < 2; side++) {
		const struct top *top = (side ? after : before)->state;
		vec_each(row, &top->rows) {
			auto_free char *label = function_label(row->function);
			struct change *change = map_intern_text(&changes, label, sizeof(*change));
			change->function = row->function;
			change->weight[side] +=
				after->options->inclusive ? row->inclusive : row->exclusive;
			change->share[side] = percent(change->weight[side], top->total);
		}
	}
	map_each(struct change, change, &changes)
		vec_push(out, *change);
	vec_sort(out, by_gain);
}

/* Returns the `n`th greatest gain or loss, or NULL if there is none to show. */
static const struct change *nth_change(const change_list *changes, const struct report *report,
				       bool gained, size_t n)
{
	if (n >= MIN(changes->len, report->options->rows ?: DEFAULT_DIFF_ROWS))
		return NULL;
	const struct change *change = &changes->at[gained ? n : changes->len - 1 - n];
	return (gained ? share_change(change) : -share_change(change)) >= SMALLEST_CHANGE ? change :
											    NULL;
}

static void print_changes(const struct report *before, const struct report *after)
{
	const struct top *old = before->state, *new = after->state;
	enum unit unit = view_info(after->options->view)->unit;
	auto_vec change_list changes = { 0 };
	const struct change *change;

	compare(before, after, &changes);
	print_line(after->out, "Old: %s in %s. New: %s in %s.",
		   format_weight(unit, old->total).text,
		   format_time(analysis_duration(before->analysis)).text,
		   format_weight(unit, new->total).text,
		   format_time(analysis_duration(after->analysis)).text);
	for (int gained = 1; gained >= 0; gained--) {
		fprintf(after->out, "\n%-8s %18s %18s  Function\n", gained ? "Gained" : "Lost",
			"Old", "New");
		for (size_t n = 0; (change = nth_change(&changes, after, gained, n)); n++) {
			auto_free char *label = row_label(after, change->function);
			print_line(after->out, "%+7.2f  %9s %7.2f%% %9s %7.2f%%  %s",
				   share_change(change),
				   format_weight(unit, change->weight[0]).text, change->share[0],
				   format_weight(unit, change->weight[1]).text, change->share[1],
				   label);
		}
	}
}

static void json_changes(const struct report *before, struct report *after)
{
	enum unit unit = view_info(after->options->view)->unit;
	auto_vec change_list changes = { 0 };
	struct json *json = &after->json;
	const struct change *change;

	compare(before, after, &changes);
	json_begin_object(json, NULL);
	json_view(json, after->options);
	json_weight(json, "old_total", unit, ((const struct top *)before->state)->total);
	json_weight(json, "new_total", unit, ((const struct top *)after->state)->total);
	for (int gained = 1; gained >= 0; gained--) {
		json_begin_array(json, gained ? "gained" : "lost");
		for (size_t n = 0; (change = nth_change(&changes, after, gained, n)); n++) {
			json_begin_object(json, NULL);
			json_function(json, "name", change->function);
			json_weight(json, "old", unit, change->weight[0]);
			json_weight(json, "new", unit, change->weight[1]);
			json_number(json, "old_percent", change->share[0]);
			json_number(json, "new_percent", change->share[1]);
			json_end_object(json);
		}
		json_end_array(json);
	}
	json_end_object(json);
}

static void print_diff(const struct report *before, struct report *after, bool as_json)
{
	if (as_json)
		json_changes(before, after);
	else
		print_changes(before, after);
}

const struct report_kind top_report = {
	.name = "topN",
	.state_size = sizeof(struct top),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.print_diff = print_diff,
	.deinit = deinit,
};
