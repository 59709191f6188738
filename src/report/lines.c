/* The heaviest source lines of a view. */
#include "analysis/line_totals.h"
#include "report/report.h"
#include "report/symbol_notes.h"

#define DEFAULT_ROWS 15
#define PLACE_WIDTH 24

static void on_sample(struct report *report, const struct sample *sample)
{
	line_totals_add(report->state, sample);
}

static struct error *finish(struct report *report)
{
	struct line_totals *totals = report->state;

	line_totals_sort(totals, report->options->inclusive);
	report->remark = explain_view_limits(report->analysis, report->options->view);
	if (!totals->samples)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	return NULL;
}

static void print(struct report *report)
{
	const struct line_totals *totals = report->state;
	const struct report_options *options = report->options;
	enum unit unit = view_info(options->view)->unit;
	size_t count = MIN(totals->sorted.len, options->rows ?: DEFAULT_ROWS);
	int width = PLACE_WIDTH;

	for (size_t i = 0; i < count; i++) {
		auto_free char *place =
			display_place(totals->sorted.at[i]->location, options->verbose);
		width = MAX(width, (int)strlen(place ?: ""));
	}
	fprintf(report->out, "%9s %9s %9s  %-*s  Function\n", unit_heading(unit), "Exclusive",
		"Inclusive", width, "Line");
	for (size_t i = 0; i < count; i++) {
		const struct line_row *row = totals->sorted.at[i];
		auto_free char *place = display_place(row->location, options->verbose);
		auto_free char *name = (options->verbose ? display_label : display_short_name)(
			row->location->function);
		print_line(report->out, "%9s %8.2f%% %8.2f%%  %-*s  %s",
			   format_weight(unit, options->inclusive ? row->inclusive : row->exclusive)
				   .text,
			   percent(row->exclusive, totals->total),
			   percent(row->inclusive, totals->total), width, place ?: "-", name);
	}
	auto_free char *notes = symbol_notes_on_lines(report->analysis, totals->with_lines);
	fprintf(report->out, "\n%.0f%% has a line.%s\n", percent(totals->with_lines, totals->total),
		totals->with_lines ? " Code without lines counts for the line that called it." :
				     "");
	fputs(notes, report->out);
}

static void print_json(struct report *report)
{
	const struct line_totals *totals = report->state;
	enum unit unit = view_info(report->options->view)->unit;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_view(json, report->options);
	json_weight(json, "total", unit, totals->total);
	json_weight(json, "with_lines", unit, totals->with_lines);
	json_begin_array(json, "rows");
	for (size_t i = 0; i < MIN(totals->sorted.len, report->options->rows ?: SIZE_MAX); i++) {
		const struct line_row *row = totals->sorted.at[i];
		json_begin_object(json, NULL);
		json_function(json, "name", row->location->function);
		json_place(json, row->location);
		json_weight(json, "exclusive", unit, row->exclusive);
		json_weight(json, "inclusive", unit, row->inclusive);
		json_end_object(json);
	}
	json_end_array(json);
	symbol_notes_json(json, report->analysis);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	line_totals_deinit(report->state);
}

const struct report_kind lines_report = {
	.name = "lines",
	.state_size = sizeof(struct line_totals),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
