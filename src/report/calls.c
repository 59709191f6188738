/* The queries and outgoing calls of requests, by their normalised text. */
#include "analysis/call_text.h"
#include "report/request_notes.h"

#define DEFAULT_ROWS 10
#define TEXT_WIDTH 200

typedef VEC(const struct call_totals *) call_list;

static int by_time(const void *a, const void *b)
{
	const struct call_totals *x = *(const struct call_totals *const *)a,
				 *y = *(const struct call_totals *const *)b;
	return COMPARE(y->durations.sum, x->durations.sum) ?: COMPARE(x->index, y->index);
}

static struct error *finish(struct report *report)
{
	const struct analysis *a = report->analysis;
	call_list *calls = report->state;

	map_each(const struct call_totals, call, &a->requests.calls)
		vec_push(calls, call);
	vec_sort(calls, by_time);
	if (!calls->len)
		report->missing = a->selected_requests ?
					  xstrdup("The requests made no queries or HTTP calls.") :
					  request_notes_absence(a);
	return NULL;
}

static double per_request(const struct call_totals *call)
{
	return (double)call->durations.count / (double)call->requests;
}

static void print_call(const struct report *report, const struct call_totals *call)
{
	const struct function *caller = votes_winner(&call->callers).item;
	const struct route *route = votes_winner(&call->routes).item;
	bool verbose = report->options->verbose;
	auto_free char *method = display_at(caller, line_of_votes(&call->lines, caller), verbose);

	print_line(report->out, "%9s %9s %11.1f %6s %9s %9s  %s%s%s",
		   format_time(call->durations.sum).text, format_count(call->durations.count).text,
		   per_request(call), format_count(call->errors).text,
		   format_time(histogram_percentile(&call->durations, 50)).text,
		   format_time(histogram_percentile(&call->durations, 99)).text, method ?: "",
		   method ? ", in " : "", route->name);
	print_line(report->out, "  %s%s%.*s%s", call_kind_name(call->kind), *call->text ? ": " : "",
		   verbose ? INT32_MAX : TEXT_WIDTH, call->text,
		   !verbose && strlen(call->text) > TEXT_WIDTH ? "..." : "");
}

static void print(struct report *report)
{
	const call_list *calls = report->state;
	const struct report_options *options = report->options;
	size_t count = MIN(calls->len, options->rows ?: options->verbose ? SIZE_MAX : DEFAULT_ROWS);
	auto_free char *notes = request_notes_on_coverage(report->analysis);

	fprintf(report->out, "%9s %9s %11s %6s %9s %9s  Made most by\n", "Time", "Count",
		"Per request", "Errors", "p50", "p99");
	for (size_t i = 0; i < count; i++)
		print_call(report, calls->at[i]);
	if (count < calls->len)
		fprintf(report->out, "-v shows %s.\n",
			format_counted(calls->len - count, "more call").text);
	print_lines(report->out, notes);
}

static void print_json(struct report *report)
{
	const call_list *calls = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_begin_array(json, "calls");
	for (size_t i = 0; i < MIN(calls->len, report->options->rows ?: SIZE_MAX); i++) {
		const struct call_totals *call = calls->at[i];
		const struct route *route = votes_winner(&call->routes).item;
		json_begin_object(json, NULL);
		json_text(json, "kind", call_kind_name(call->kind));
		json_text(json, "text", call->text);
		json_uint(json, "count", call->durations.count);
		json_uint(json, "errors", call->errors);
		json_uint(json, "requests", call->requests);
		json_number(json, "per_request", per_request(call));
		json_uint(json, "most_in_request", call->most_in_request);
		json_milliseconds(json, "total_ms", call->durations.sum);
		json_milliseconds(json, "critical_ms", call->on_path.sum);
		json_milliseconds(json, "queued_ms", call->queued_ns);
		json_milliseconds(json, "p50_ms", histogram_percentile(&call->durations, 50));
		json_milliseconds(json, "p99_ms", histogram_percentile(&call->durations, 99));
		json_milliseconds(json, "max_ms", call->durations.max);
		json_function(json, "method", votes_winner(&call->callers).item);
		json_place(json, line_of_votes(&call->lines, votes_winner(&call->callers).item));
		json_text(json, "route", route->name);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	vec_free((call_list *)report->state);
}

const struct report_kind calls_report = {
	.name = "calls",
	.state_size = sizeof(call_list),
	.views = 1U << VIEW_STATES,
	.wants_paths = true,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
