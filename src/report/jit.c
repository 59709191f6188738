/* The methods that were compiled during the recording. */
#include "clr/schemas.h"
#include "report/report.h"

#define DEFAULT_ROWS 10

struct total {
	uint64_t methods, size, ns;
};

struct jit {
	struct map tiers;
	struct total all;
};

static int by_cost(const void *a, const void *b)
{
	const struct compilation *x = a, *y = b;
	return COMPARE(y->duration, x->duration) ?:
		       COMPARE(y->size, x->size) ?:
						   COMPARE(x->time, y->time);
}

static void add(struct total *total, const struct compilation *compilation)
{
	total->methods++;
	total->size += compilation->size;
	total->ns += compilation->duration;
}

static struct error *finish(struct report *report)
{
	struct analysis *a = report->analysis;
	struct jit *jit = report->state;

	vec_each(compilation, &a->compilations) {
		add(&jit->all, compilation);
		add(map_intern_text(&jit->tiers, compilation->tier, sizeof(struct total)),
		    compilation);
	}
	vec_sort(&a->compilations, by_cost);
	if (!jit->all.methods)
		report->missing = explain_absence(a, "compilations", "--profile dotnet-common",
						  CLR_METHOD_LOAD);
	return NULL;
}

static size_t row_count(const struct report *report)
{
	return MIN(report->analysis->compilations.len, report->options->rows ?: DEFAULT_ROWS);
}

static struct label known_time(uint64_t ns)
{
	return ns ? format_time(ns) : (struct label){ "-" };
}

static void print_total(FILE *out, const struct total *total, const char *name)
{
	fprintf(out, "%9s %9s %9s  %s\n", known_time(total->ns).text, format_size(total->size).text,
		format_count(total->methods).text, name);
}

static void print(struct report *report)
{
	const struct jit *jit = report->state;
	FILE *out = report->out;

	fprintf(out, "%9s %9s %9s  Tier\n", "Time", "Code", "Methods");
	map_each(const struct total, tier, &jit->tiers)
		print_total(out, tier, map_key(tier));
	print_total(out, &jit->all, "all");
	fprintf(out, "\n%9s %9s  %-20s  Method\n", "Time", "Code", "Tier");
	for (size_t i = 0; i < row_count(report); i++) {
		const struct compilation *compilation = &report->analysis->compilations.at[i];
		print_line(out, "%9s %9s  %-20s  %s", known_time(compilation->duration).text,
			   format_size(compilation->size).text, compilation->tier,
			   compilation->name);
	}
	if (!jit->all.ns)
		fputs("\nFor times, record with --clrevents jit --clreventlevel verbose.\n", out);
}

static void json_cost(struct json *json, uint64_t size, uint64_t ns)
{
	json_uint(json, "code_bytes", size);
	if (ns)
		json_milliseconds(json, "compile_ms", ns);
	else
		json_text(json, "compile_ms", NULL);
}

static void print_json(struct report *report)
{
	const struct jit *jit = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_uint(json, "count", jit->all.methods);
	json_cost(json, jit->all.size, jit->all.ns);
	json_begin_object(json, "tiers");
	map_each(const struct total, tier, &jit->tiers) {
		json_begin_object(json, map_key(tier));
		json_uint(json, "count", tier->methods);
		json_cost(json, tier->size, tier->ns);
		json_end_object(json);
	}
	json_end_object(json);
	json_begin_array(json, "methods");
	for (size_t i = 0; i < row_count(report); i++) {
		const struct compilation *compilation = &report->analysis->compilations.at[i];
		json_begin_object(json, NULL);
		json_text(json, "name", compilation->name);
		json_text(json, "tier", compilation->tier);
		json_milliseconds(json, "time_ms",
				  compilation->time - report->analysis->info.start);
		json_cost(json, compilation->size, compilation->duration);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	map_clear(&((struct jit *)report->state)->tiers);
}

const struct report_kind jit_report = {
	.name = "jit",
	.state_size = sizeof(struct jit),
	.views = 1U << VIEW_STATES,
	.ignores_requests = true,
	.wants_compilations = true,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
