/* Collections and their pauses. */
#include "clr/schemas.h"
#include "report/report.h"

#define SIZE_ROWS 12

static const struct {
	const char *name;
	unsigned percent;
} percentiles[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 }, { "max", 100 } };

struct totals {
	uint64_t count;
	uint64_t percentiles[ARRAY_SIZE(percentiles)];
	uint64_t shortest_shown;
};

static uint64_t length_of(const struct gc_pause *pause)
{
	return pause->end - pause->start;
}

static struct error *finish(struct report *report)
{
	const struct analysis *a = report->analysis;
	struct totals *totals = report->state;
	auto_vec VEC(uint64_t) lengths = { 0 };
	size_t rows = report->options->rows;

	for (int generation = 0; generation < GENERATIONS; generation++)
		totals->count += a->collections[generation];
	vec_each(pause, &a->pauses)
		vec_push(&lengths, length_of(pause));
	if (!lengths.len && !a->pause_totals.unknown)
		report->missing = explain_absence(
			a, "collections", "--profile gc-collect, or thread-time", CLR_GC_START);
	if (!lengths.len)
		return NULL;
	vec_sort(&lengths, compare_leading_u64);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		totals->percentiles[i] =
			lengths.at[(lengths.len * percentiles[i].percent + 99) / 100 - 1];
	totals->shortest_shown = rows && rows < lengths.len ? lengths.at[lengths.len - rows] : 0;
	return NULL;
}

/* Prints the last full collection, or else the last collection, of each stretch of the trace. */
static void print_sizes(const struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct heap_size *sizes = a->heap_sizes.list.at;
	size_t count = a->heap_sizes.list.len,
	       rows = report->options->verbose ? count : MIN(count, SIZE_ROWS);
	bool has_one_process =
		a->heap_sizes.list.len && sizes[0].process == sizes[count - 1].process;

	if (count)
		fprintf(report->out,
			"\nThe heap after %s:\n%10s %7s %3s %9s %9s %9s %9s %9s %9s %9s\n",
			rows < count ? "some collections (-v shows all)" : "each collection", "At",
			"GC", "Gen", "Gen 0", "Gen 1", "Gen 2", "Large", "Pinned", "Promoted",
			"In gaps");
	for (size_t row = 0; row < rows; row++) {
		const struct heap_size *size = &sizes[row * count / rows];
		for (const struct heap_size *other = size; other < &sizes[(row + 1) * count / rows];
		     other++)
			size = other->generation >= size->generation ? other : size;
		fprintf(report->out, "%8.3f s %7u %3u", (double)(size->time - a->info.start) / 1e9,
			size->number, size->generation);
		for (size_t part = 0; part < HEAP_PARTS; part++)
			fprintf(report->out, " %9s", format_size(size->sizes[part]).text);
		fprintf(report->out, " %9s %9s", format_size(size->promoted).text,
			format_size(size->free_bytes).text);
		fprintf(report->out, has_one_process ? "\n" : "  process %u\n", size->process->pid);
	}
}

static void print(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct totals *totals = report->state;
	FILE *out = report->out;

	fprintf(out, "%10s %7s %3s %-22s %9s %10s%s\n", "At", "GC", "Gen", "Reason", "Pause",
		"To suspend", a->model.has_states ? "  GC threads:   ran    waited for a CPU" : "");
	vec_each(pause, &a->pauses) {
		if (length_of(pause) < totals->shortest_shown)
			continue;
		auto_free char *reason = xasprintf("%s%s", gc_reason_name(pause->reason),
						   pause->background ? ", background" : "");
		fprintf(out, "%8.3f s %7u %3u %-22s %9s %10s",
			(double)(pause->start - a->info.start) / 1e9, pause->number,
			pause->generation, reason, format_time(length_of(pause)).text,
			format_time(pause->suspend_ns).text);
		if (pause->gc_threads)
			fprintf(out, " %8u %9s %19s", pause->gc_threads,
				format_time(pause->gc_thread_ns[SCHED_RUNNING]).text,
				format_time(pause->gc_thread_ns[SCHED_RUNNABLE]).text);
		fputc('\n', out);
	}
	fprintf(out, "\n%s: %lu of generation 0, %lu of 1, %lu of 2.\n",
		format_counted(totals->count, "collection").text, a->collections[0],
		a->collections[1], a->collections[2]);
	fprintf(out, "%s take%s %s, %.2f%% of the time:",
		format_counted(a->pause_totals.count, "pause").text,
		a->pause_totals.count == 1 ? "s" : "", format_time(a->pause_totals.ns).text,
		percent(a->pause_totals.ns, analysis_duration(a)));
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		fprintf(out, "%s %s %s", i ? "," : "", percentiles[i].name,
			format_time(totals->percentiles[i]).text);
	fputs(".\n", out);
	if (a->pause_totals.unknown)
		fprintf(out,
			"These figures leave out %s of unknown length, whose end was not "
			"recorded.\n",
			format_counted(a->pause_totals.unknown, "pause").text);
	if (!a->model.has_states)
		fputs("--profile thread-time also shows whether the GC's threads ran or waited for "
		      "a CPU.\n",
		      out);
	print_sizes(report);
}

static void json_pause(struct json *json, const struct analysis *a, const struct gc_pause *pause)
{
	json_begin_object(json, NULL);
	json_uint(json, "pid", pause->process->pid);
	json_milliseconds(json, "time_ms", pause->start - a->info.start);
	json_uint(json, "number", pause->number);
	json_uint(json, "generation", pause->generation);
	json_text(json, "reason", gc_reason_name(pause->reason));
	json_bool(json, "background", pause->background);
	json_milliseconds(json, "pause_ms", length_of(pause));
	json_milliseconds(json, "suspend_ms", pause->suspend_ns);
	if (pause->gc_threads) {
		json_begin_object(json, "gc_threads");
		json_uint(json, "count", pause->gc_threads);
		json_milliseconds(json, "running_ms", pause->gc_thread_ns[SCHED_RUNNING]);
		json_milliseconds(json, "runnable_ms", pause->gc_thread_ns[SCHED_RUNNABLE]);
		json_milliseconds(json, "blocked_ms", pause->gc_thread_ns[SCHED_BLOCKED]);
		json_end_object(json);
	} else {
		json_text(json, "gc_threads", NULL);
	}
	json_end_object(json);
}

static void json_sizes(struct json *json, const struct analysis *a)
{
	static const char *const keys[HEAP_PARTS] = { "gen0_bytes", "gen1_bytes", "gen2_bytes",
						      "large_bytes", "pinned_bytes" };

	json_begin_array(json, "heap");
	vec_each(size, &a->heap_sizes.list) {
		json_begin_object(json, NULL);
		json_uint(json, "pid", size->process->pid);
		json_milliseconds(json, "time_ms", size->time - a->info.start);
		json_uint(json, "number", size->number);
		json_uint(json, "generation", size->generation);
		for (size_t part = 0; part < HEAP_PARTS; part++)
			json_uint(json, keys[part], size->sizes[part]);
		json_uint(json, "promoted_bytes", size->promoted);
		json_uint(json, "fragmented_bytes", size->free_bytes);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct totals *totals = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_uint(json, "count", totals->count);
	json_begin_array(json, "by_generation");
	for (int generation = 0; generation < GENERATIONS; generation++)
		json_uint(json, NULL, a->collections[generation]);
	json_end_array(json);
	json_milliseconds(json, "total_pause_ms", a->pause_totals.ns);
	json_uint(json, "pauses_of_unknown_length", a->pause_totals.unknown);
	json_begin_object(json, "percentiles_ms");
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_milliseconds(json, percentiles[i].name, totals->percentiles[i]);
	json_end_object(json);
	json_begin_array(json, "pauses");
	vec_each(pause, &report->analysis->pauses) {
		if (length_of(pause) >= totals->shortest_shown)
			json_pause(json, report->analysis, pause);
	}
	json_end_array(json);
	json_sizes(json, a);
	json_end_object(json);
}

const struct report_kind gc_report = {
	.name = "gc",
	.state_size = sizeof(struct totals),
	.views = 1U << VIEW_STATES,
	.ignores_requests = true,
	.finish = finish,
	.print = print,
	.print_json = print_json,
};
