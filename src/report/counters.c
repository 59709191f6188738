/* EventCounters and meters over time. */
#include <math.h>

#include "analysis/counter_table.h"
#include "report/report.h"

#define SPARK_WIDTH 30
#define NAME_WIDTH 44

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	counter_table_add(report->state, record);
	return NULL;
}

static struct error *finish(struct report *report)
{
	struct counter_table *c = report->state;

	counter_table_finish(c);
	if (!c->sorted.len)
		report->missing = xstrdup("The trace has no counters. Record them with --profile "
					  "requests, for more than a second.");
	if (c->bytes >= MAX_COUNTER_BYTES)
		report->remark =
			xasprintf("The counters exceed %zu MiB, so the later ones are left "
				  "out. --from shows them.",
				  MAX_COUNTER_BYTES / MIB);
	else if (c->problem)
		report->remark = xasprintf("Some meters may be missing, because %s.", c->problem);
	return NULL;
}

static double mean_of(const struct counter_series *series)
{
	return series->sum / (double)series->points.len;
}

static struct label format_value(double value)
{
	struct label label;

	if (value >= 1000 && value < 1e15)
		return format_count((uint64_t)(value + 0.5));
	snprintf(label.text, sizeof(label.text), "%.3g", value);
	return label;
}

/* Appends a bar for each part of the series' time, as high as its greatest value is above zero. */
static void put_bars(struct buf *out, const struct counter_series *series)
{
	size_t count = series->points.len, width = MIN(count, SPARK_WIDTH);
	double low = MIN(series->min, 0), range = series->max - low;

	for (size_t bar = 0; bar < width; bar++) {
		double highest = low;
		for (size_t i = bar * count / width; i < (bar + 1) * count / width; i++)
			highest = MAX(highest, series->points.at[i].value);
		bool has_range = range > 0 && isfinite(range);
		text_put(out,
			 U'▁' + (has_range ? (uint32_t)((highest - low) / range * 7 + 0.5) : 0));
	}
}

static void print_series(FILE *out, const struct counter_series *series)
{
	auto_free char *name =
		xasprintf(*series->unit ? "%s [%s]" : "%s", series->name, series->unit);
	auto_vec struct buf bars = { 0 };

	put_bars(&bars, series);
	if (strlen(name) > NAME_WIDTH)
		print_line(out, "  %s", name);
	print_line(out, "  %-*s %11s %11s %11s  %s", NAME_WIDTH,
		   strlen(name) > NAME_WIDTH ? "" : name, format_value(series->min).text,
		   format_value(mean_of(series)).text, format_value(series->max).text,
		   buf_string(&bars));
	if (*series->tags)
		print_line(out, "      %s", series->tags);
}

static void print(struct report *report)
{
	const struct counter_table *c = report->state;
	bool has_one_process = c->sorted.at[0]->pid == (*vec_last(&c->sorted))->pid;
	const struct counter_series *previous = NULL;
	size_t zeros = 0;

	fprintf(report->out, "%-*s %11s %11s %11s  Over time\n", NAME_WIDTH + 2, "Counter", "Least",
		"Mean", "Most");
	vec_each(entry, &c->sorted) {
		const struct counter_series *series = *entry;
		if (series->min == 0 && series->max == 0 && !report->options->verbose) {
			zeros++;
			continue;
		}
		if (!previous || previous->pid != series->pid ||
		    strcmp(previous->source, series->source) != 0)
			print_line(report->out, has_one_process ? "%s" : "%s, in process %u",
				   series->source, series->pid);
		print_series(report->out, series);
		previous = series;
	}
	if (zeros)
		fprintf(report->out, "\n%s stayed at zero. -v lists those too.\n",
			format_counted(zeros, "more counter").text);
}

static void print_json(struct report *report)
{
	const struct counter_table *c = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_begin_array(json, "counters");
	vec_each(entry, &c->sorted) {
		const struct counter_series *series = *entry;
		json_begin_object(json, NULL);
		json_uint(json, "pid", series->pid);
		json_text(json, "source", series->source);
		json_text(json, "name", series->name);
		json_text(json, "tags", series->tags);
		json_text(json, "unit", series->unit);
		json_double(json, "min", series->min);
		json_double(json, "mean", mean_of(series));
		json_double(json, "max", series->max);
		json_begin_array(json, "points");
		vec_each(point, &series->points) {
			json_begin_object(json, NULL);
			json_milliseconds(json, "time_ms",
					  point->time - report->analysis->info.start);
			json_double(json, "value", point->value);
			json_end_object(json);
		}
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	counter_table_deinit(report->state);
}

const struct report_kind counters_report = {
	.name = "counters",
	.state_size = sizeof(struct counter_table),
	.views = 1U << VIEW_STATES,
	.ignores_requests = true,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
	.record = on_record,
};
