/* EventCounters and meters over time. */
#include <math.h>

#include "clr/counter_events.h"
#include "report/report.h"

#define MAX_BYTES (64 * MIB)
#define SPARK_WIDTH 30
#define NAME_WIDTH 44

struct point {
	uint64_t time;
	double value;
};

struct series {
	uint32_t pid;
	char *source, *name, *unit, *tags;
	VEC(struct point) points;
	double min, max, sum;
};

struct counters {
	struct request_decoder decoder;
	struct map series, observable; /* by keys that key_of() makes */
	VEC(const struct series *) sorted;
	size_t bytes;
	char *problem;
};

static char *key_of(uint32_t pid, const struct counter_event *event, const char *rest)
{
	return xasprintf("%u\n%s\n%s\n%s", pid, event->source, event->name, rest);
}

/* `suffix` follows the counter's name. */
static void add_point(struct counters *c, const struct record *record,
		      const struct counter_event *event, const char *suffix, double value)
{
	auto_free char *rest = xasprintf("%s\n%s", suffix, event->tags);
	auto_free char *key = key_of(record->pid, event, rest);

	if (c->bytes >= MAX_BYTES || !isfinite(value))
		return;
	struct series *series = map_intern_text(&c->series, key, sizeof(*series));
	if (!series->name) {
		/* A unit in braces only says what is counted. */
		const char *unit = *event->unit == '{' ? "" : event->unit;
		*series =
			(struct series){ .pid = record->pid,
					 .source = xstrdup(event->source),
					 .name = xasprintf("%s%s", event->name, suffix),
					 .unit = xasprintf("%s%s", unit,
							   event->kind == COUNTER_RATE ? "/s" : ""),
					 .tags = xstrdup(event->tags),
					 .min = value,
					 .max = value };
		c->bytes += sizeof(*series) + 4 * MAP_ENTRY_COST + 2 * strlen(key) + strlen(unit);
	}
	vec_push(&series->points, (struct point){ record->time, value });
	series->min = MIN(series->min, value);
	series->max = MAX(series->max, value);
	series->sum += value;
	c->bytes += 2 * sizeof(struct point);
}

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	struct counters *c = report->state;

	if (request_decode(&c->decoder, record).kind != COUNTER_EVENT)
		return NULL;
	__attribute__((cleanup(counter_event_deinit))) struct counter_event event;
	counter_event_decode(record, &event);
	auto_free char *instrument = key_of(record->pid, &event, "");
	if (event.kind == COUNTER_PROBLEM) {
		replace_string(&c->problem, event.name);
	} else if (event.kind == COUNTER_OBSERVED && c->bytes < MAX_BYTES) {
		map_intern_text(&c->observable, instrument, 0);
		c->bytes += MAP_ENTRY_COST + strlen(instrument);
	} else if (event.kind == COUNTER_MEDIAN) {
		add_point(c, record, &event, " (p50)", event.value);
		add_point(c, record, &event, " (p99)", event.p99);
	} else if (event.kind == COUNTER_UP_DOWN) {
		/* Such an instrument counts from zero when the first tool begins to listen. */
		bool is_level = map_find(&c->observable, instrument, strlen(instrument));
		add_point(c, record, &event, is_level ? "" : " (change)", event.value);
	} else if (event.kind) {
		add_point(c, record, &event, "", event.value);
	}
	return NULL;
}

static int by_name(const void *a, const void *b)
{
	const struct series *x = *(const struct series *const *)a,
			    *y = *(const struct series *const *)b;
	return COMPARE(x->pid, y->pid)		    ?:
		       strcmp(x->source, y->source) ?:
		       strcmp(x->name, y->name)	    ?:
						      strcmp(x->tags, y->tags);
}

static struct error *finish(struct report *report)
{
	struct counters *c = report->state;

	map_each(const struct series, series, &c->series)
		vec_push(&c->sorted, series);
	vec_sort(&c->sorted, by_name);
	if (!c->sorted.len)
		report->missing = xstrdup("The trace has no counters. Record them with --profile "
					  "requests, for more than a second.");
	if (c->bytes >= MAX_BYTES)
		report->remark =
			xasprintf("The counters exceed %zu MiB, so the later ones are left "
				  "out. --from shows them.",
				  MAX_BYTES / MIB);
	else if (c->problem)
		report->remark = xasprintf("Some meters may be missing, because %s.", c->problem);
	return NULL;
}

static double mean_of(const struct series *series)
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
static void put_bars(struct buf *out, const struct series *series)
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

static void print_series(FILE *out, const struct series *series)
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
	const struct counters *c = report->state;
	bool has_one_process = c->sorted.at[0]->pid == (*vec_last(&c->sorted))->pid;
	const struct series *previous = NULL;
	size_t zeros = 0;

	fprintf(report->out, "%-*s %11s %11s %11s  Over time\n", NAME_WIDTH + 2, "Counter", "Least",
		"Mean", "Most");
	vec_each(entry, &c->sorted) {
		const struct series *series = *entry;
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
	const struct counters *c = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_begin_array(json, "counters");
	vec_each(entry, &c->sorted) {
		const struct series *series = *entry;
		json_begin_object(json, NULL);
		json_uint(json, "pid", series->pid);
		json_string(json, "source", series->source);
		json_string(json, "name", series->name);
		json_string(json, "tags", series->tags);
		json_string(json, "unit", series->unit);
		json_real(json, "min", series->min);
		json_real(json, "mean", mean_of(series));
		json_real(json, "max", series->max);
		json_begin_array(json, "points");
		vec_each(point, &series->points) {
			json_begin_object(json, NULL);
			json_milliseconds(json, "time_ms",
					  point->time - report->analysis->info.start);
			json_real(json, "value", point->value);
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
	struct counters *c = report->state;

	map_each(struct series, series, &c->series) {
		free(series->source);
		free(series->name);
		free(series->unit);
		free(series->tags);
		vec_free(&series->points);
	}
	map_clear(&c->series);
	map_clear(&c->observable);
	vec_free(&c->sorted);
	request_decoder_deinit(&c->decoder);
	free(c->problem);
}

const struct report_kind counters_report = {
	.name = "counters",
	.state_size = sizeof(struct counters),
	.views = 1U << VIEW_STATES,
	.ignores_requests = true,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
	.record = on_record,
};
