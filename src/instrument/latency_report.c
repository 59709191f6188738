#include "instrument/latency_report.h"

#include "base/map.h"
#include "report/report.h"

#define ROWS 20
#define HISTOGRAMS 3
#define REFUSALS 3
#define BAR_WIDTH 40
#define POWERS 64

/* A histogram by powers of two. Row n has the durations from 2^n ns, and row 0 also has 0 ns. */
struct rows {
	uint64_t counts[POWERS], most;
	int first, last;
};

static struct rows rows_of(const struct histogram *durations)
{
	struct rows rows = { .first = POWERS, .last = -1 };

	vec_each(bucket, &durations->buckets) {
		rows.last = 63 - __builtin_clzl(bucket->lowest | 1);
		rows.first = MIN(rows.first, rows.last);
		rows.counts[rows.last] += bucket->count;
		rows.most = MAX(rows.most, rows.counts[rows.last]);
	}
	return rows;
}

static uint64_t row_start(int row)
{
	return row <= 0 ? 0 : row < POWERS ? 1UL << row : UINT64_MAX;
}

static void print_histogram(FILE *out, const struct method_result *method)
{
	static const char bar[] = "########################################";
	struct rows rows = rows_of(&method->durations);

	fputc('\n', out);
	print_line(out, "%s", method->name);
	for (int row = rows.first; row <= rows.last; row++) {
		uint64_t count = rows.counts[row];

		if (count || (rows.counts[row + 1] && rows.counts[row - 1]))
			fprintf(out, "  %8s to %-8s %13s%s%.*s\n", format_time(row_start(row)).text,
				format_time(row_start(row + 1)).text, format_count(count).text,
				count ? " " : "",
				count ? MAX((int)(percent(count, rows.most) * BAR_WIDTH / 100), 1) :
					0,
				bar);
		else if (rows.counts[row - 1])
			fprintf(out, "  %11s\n", "...");
	}
}

static struct label known_time(const struct histogram *durations, uint64_t ns)
{
	return durations->count ? format_time(ns) : (struct label){ "-" };
}

static void print_row(FILE *out, const struct method_result *method)
{
	const struct histogram *d = &method->durations;
	auto_free char *unfinished =
		method->unfinished ?
			xasprintf("  [%s still running]", format_count(method->unfinished).text) :
			xstrdup("");

	print_line(out, "%13s %10s %9s %9s %9s %9s  %s%s%s", format_count(d->count).text,
		   format_count(method->exceptions).text, known_time(d, d->sum).text,
		   known_time(d, histogram_percentile(d, 50)).text,
		   known_time(d, histogram_percentile(d, 99)).text, known_time(d, d->max).text,
		   method->name, method->returns_early ? "  [first step only]" : "", unfinished);
}

static void print_table(FILE *out, const struct probe_results *results, size_t limit)
{
	size_t shown = 0;
	bool has_early = false;

	/* Of many methods, those without calls are only counted. */
	limit = results->probed > limit ? MIN(limit, results->called) : limit;
	fprintf(out, "%13s %10s %9s %9s %9s %9s  Method\n", "Calls", "Exceptions", "Total", "p50",
		"p99", "Max");
	vec_each(method, &results->methods) {
		if (method->refusal || shown == limit)
			continue;
		print_row(out, method);
		shown++;
		has_early |= method->returns_early;
	}
	if (shown < results->probed && shown == results->called)
		fprintf(out, "Not shown: %s without calls. --verbose lists them all.\n",
			format_counted(results->probed - shown, "method").text);
	else if (shown < results->probed)
		fprintf(out,
			"Not shown: %s with calls, and %s without. --verbose lists them all.\n",
			format_counted(results->called - shown, "method").text,
			format_count(results->probed - results->called).text);
	if (has_early)
		fputs("\n[first step only] The method returns a task or an iterator. Its times end "
		      "when it returns\nthat, at its first real await, and a task that fails is "
		      "not counted as an exception.\n",
		      out);
}

/* `limit` applies to each reason. */
static void print_refusals(FILE *out, const struct probe_results *results, size_t limit)
{
	struct map counts = { 0 };
	size_t shown = 0;

	vec_each(method, &results->methods) {
		if (!method->refusal ||
		    ++*(size_t *)map_intern_text(&counts, method->refusal, sizeof(size_t)) > limit)
			continue;
		fputs(shown++ ? "" : "\nRefused:\n", out);
		print_line(out, "  %s: %s.", method->name, method->refusal);
	}
	if (shown < results->refused)
		fprintf(out, "  And %s more for the same reasons, which --verbose lists.\n",
			format_count(results->refused - shown).text);
	map_clear(&counts);
}

void latency_report_print(FILE *out, const struct probe_results *results, bool verbose)
{
	size_t histograms = verbose ? SIZE_MAX : HISTOGRAMS;

	print_table(out, results, verbose ? SIZE_MAX : ROWS);
	vec_each(method, &results->methods) {
		if (!method->refusal && method->durations.count && histograms) {
			print_histogram(out, method);
			histograms--;
		}
	}
	print_refusals(out, results, verbose ? SIZE_MAX : REFUSALS);
}

static void json_time(struct json *json, const char *key, const struct histogram *durations,
		      uint64_t ns)
{
	if (durations->count)
		json_uint(json, key, ns);
	else
		json_text(json, key, NULL);
}

static void json_figures(struct json *json, const struct method_result *method)
{
	const struct histogram *d = &method->durations;
	struct rows rows = rows_of(d);

	json_uint(json, "calls", d->count);
	json_uint(json, "exceptions", method->exceptions);
	json_uint(json, "unfinished", method->unfinished);
	json_uint(json, "slow_calls", method->slow_calls);
	json_bool(json, "first_step_only", method->returns_early);
	json_uint(json, "total_ns", d->sum);
	json_time(json, "p50_ns", d, histogram_percentile(d, 50));
	json_time(json, "p99_ns", d, histogram_percentile(d, 99));
	json_time(json, "max_ns", d, d->max);
	json_begin_array(json, "histogram");
	for (int row = rows.first; row <= rows.last; row++) {
		if (!rows.counts[row])
			continue;
		json_begin_object(json, NULL);
		json_uint(json, "from_ns", row_start(row));
		json_uint(json, "to_ns", row_start(row + 1));
		json_uint(json, "calls", rows.counts[row]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_methods(struct json *json, const struct probe_results *results, bool refused)
{
	json_begin_array(json, refused ? "refused" : "methods");
	vec_each(method, &results->methods) {
		if (refused != (method->refusal != NULL))
			continue;
		json_begin_object(json, NULL);
		json_text(json, "assembly", method->assembly);
		json_text(json, "name", method->name);
		if (refused)
			json_text(json, "reason", method->refusal);
		else
			json_figures(json, method);
		json_end_object(json);
	}
	json_end_array(json);
}

void latency_report_print_json(FILE *out, const struct probe_results *results, uint64_t duration)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_milliseconds(&json, "duration_ms", duration);
	json_uint(&json, "processes", results->processes);
	json_methods(&json, results, false);
	json_methods(&json, results, true);
	json_uint(&json, "methods_left_out", results->left_out);
	json_uint(&json, "callers_not_recompiled", results->missed_inliners);
	json_uint(&json, "slow_calls_not_recorded", results->unreported_slow_calls);
	json_end_object(&json);
	fputc('\n', out);
}
