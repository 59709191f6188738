#include <stdio.h>

#include "analysis/top.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "load/load.h"
#include "report/overview.h"

#define NAME_WIDTH 70

struct report {
	struct sink sink;
	struct inventory inventory;
	struct top top;
};

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct report *r = container_of(sink, struct report, sink);

	inventory_add(&r->inventory, record);
	if (record->schema->fact == FACT_SAMPLE)
		top_add(&r->top, record->stack, record_number(record, "PeriodNs"));
	return NULL;
}

static void print_top(const struct top *top, size_t count, bool inclusive)
{
	auto_free char *title =
		xasprintf("Top %zu Functions (%s)", count, inclusive ? "Inclusive" : "Exclusive");

	printf("%-*s %10s %10s\n", NAME_WIDTH + 5, title, "Inclusive", "Exclusive");
	for (size_t i = 0; i < MIN(count, top->rows.len); i++) {
		const struct top_row *row = &top->rows.at[i];
		auto_free char *label = frame_label(row->frame);
		print_line(stdout, "%3zu. %-*s %9.2f%% %9.2f%%", i + 1, NAME_WIDTH, label,
			   percent(row->inclusive, top->total),
			   percent(row->exclusive, top->total));
	}
}

static struct error *run(const struct arguments *arguments)
{
	auto_vec directory_list directories = { 0 };
	struct report report = { .sink.record = on_record };
	struct tables tables;
	uint64_t count = 5;
	bool cut = false, inclusive = arguments_get(arguments, "inclusive");

	TRY(arguments_allow(arguments, 2));
	if (arguments->operands.len < 2 || strcasecmp(arguments->operands.at[1], "topN") != 0)
		return error_new("expected a trace file and the view topN");
	TRY(arguments_number(arguments, "number", INT32_MAX, &count));
	TRY(symbol_directories(arguments, &directories));
	tables_init(&tables);
	struct error *err = load_trace(&(struct load_config){ arguments->operands.at[0], &tables,
							      &directories, &report.sink, NULL },
				       &cut);
	if (!err && (cut || !report.inventory.end_reason))
		warn("The trace is incomplete: its recorder was killed, or the file was cut "
		     "short.");
	if (!err && !report.top.total)
		warn("The trace has no CPU samples. The profile cpu-sampling records them.");
	top_sort(&report.top, inclusive);
	if (!err)
		print_top(&report.top, count, inclusive);
	top_deinit(&report.top);
	inventory_deinit(&report.inventory);
	tables_deinit(&tables);
	return err;
}

const struct command report_command = {
	.name = "report",
	.operands = "FILE topN [OPTION...]",
	.summary = "Explain a trace",
	.options =
		(const struct option_spec[]){
			{ .help = "Options" },
			{ "number", 'n', "N", "How many rows (default: 5)" },
			{ "inclusive", 0, NULL, "Rank by time with callees included" },
			{ "symbols", 0, "DIR", "Look here for the debug files of native code" },
			{ 0 },
		},
	.run = run,
};
