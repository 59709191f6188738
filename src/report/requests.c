/* Requests by route and the slowest of them, or those that --request names as waterfalls. */
#include "base/clock.h"
#include "report/request_notes.h"
#include "report/waterfall.h"

#define DEFAULT_ROUTES 20
#define DEFAULT_SLOWEST_ROWS 5
#define WIDEST_ROUTE 48
#define KINDS_IN_ROW 3
/* Several requests can have one trace id. */
#define MAX_WATERFALLS 50

struct request_report {
	VEC(const struct route_totals *) routes; /* by falling total time */
	VEC(struct waterfall) waterfalls;
};

static void on_request(struct report *report, const struct request *request,
		       const struct critical_path *path)
{
	struct request_report *r = report->state;

	if (filter_has_request(&report->analysis->config.filter) &&
	    r->waterfalls.len < MAX_WATERFALLS) {
		vec_push(&r->waterfalls, (struct waterfall){ 0 });
		waterfall_init(vec_last(&r->waterfalls), request, path);
	}
}

static int by_time(const void *a, const void *b)
{
	const struct route_totals *x = *(const struct route_totals *const *)a,
				  *y = *(const struct route_totals *const *)b;
	return COMPARE(y->durations.sum, x->durations.sum) ?:
							     strcmp(x->route->name, y->route->name);
}

static struct error *finish(struct report *report)
{
	const struct analysis *a = report->analysis;
	struct request_report *r = report->state;

	vec_each(route, &a->requests.routes) {
		if (route->route)
			vec_push(&r->routes, route);
	}
	vec_sort(&r->routes, by_time);
	if (!a->selected_requests && !a->model.requests.without_start)
		report->missing = request_notes_absence(a);
	if (r->waterfalls.len && r->waterfalls.len < a->selected_requests)
		report->remark =
			xasprintf("These are the first %d of the requests with that trace id.",
				  MAX_WATERFALLS);
	return NULL;
}

static size_t route_count(const struct report *report)
{
	const struct request_report *r = report->state;

	return report->options->verbose ?
		       r->routes.len :
		       MIN(r->routes.len, MAX(report->options->rows, DEFAULT_ROUTES));
}

static void print_routes(const struct report *report, int width)
{
	const struct request_report *r = report->state;

	fprintf(report->out, "%-*s %9s %6s %9s %9s %9s  Where the time goes\n", width, "Route",
		"Count", "Errors", "p50", "p99", "Max");
	for (size_t i = 0; i < route_count(report); i++) {
		const struct route_totals *route = r->routes.at[i];
		const struct histogram *durations = &route->durations;
		auto_free char *time = describe_time(
			route->time, report->options->verbose ? TIME_KINDS : KINDS_IN_ROW);
		print_line(report->out, "%-*s %9s %6s %9s %9s %9s  %s", width, route->route->name,
			   format_count(durations->count).text, format_count(route->errors).text,
			   format_time(histogram_percentile(durations, 50)).text,
			   format_time(histogram_percentile(durations, 99)).text,
			   format_time(durations->max).text, time);
	}
	if (route_count(report) < r->routes.len)
		fprintf(report->out, "-v shows %s.\n",
			format_counted(r->routes.len - route_count(report), "more route").text);
}

static double start_ms(const struct analysis *a, const struct request_summary *request)
{
	return (double)(int64_t)(request->start - a->info.start) / MILLISECOND;
}

static void print_slowest(const struct report *report, int width)
{
	const struct analysis *a = report->analysis;
	size_t count = MIN(a->requests.slowest.len, report->options->rows ?: DEFAULT_SLOWEST_ROWS);

	fprintf(report->out, "\n%-*s %9s %10s %9s  Where the time goes\n", width, "Slowest",
		"Request", "At", "Takes");
	for (size_t i = 0; i < count; i++) {
		const struct request_summary *request = &a->requests.slowest.at[i];
		auto_free char *time = describe_time(request->time, KINDS_IN_ROW);
		print_line(report->out, "%-*s %9lu %8.3f s %9s  %s", width,
			   request->tag.route->name, request->tag.id, start_ms(a, request) / 1000,
			   format_time(request->duration).text, time);
	}
	fprintf(report->out, "\n--request %lu shows the slowest as a waterfall.\n",
		a->requests.slowest.at[0].tag.id);
}

static void print(struct report *report)
{
	const struct request_report *r = report->state;
	auto_free char *notes = request_notes(report->analysis);
	int width = (int)strlen("Slowest");

	vec_each(waterfall, &r->waterfalls) {
		fputs(waterfall == r->waterfalls.at ? "" : "\n", report->out);
		waterfall_print(waterfall, report);
	}
	if (r->waterfalls.len)
		return;
	for (size_t i = 0; i < route_count(report); i++)
		width = MAX(width, (int)MIN(strlen(r->routes.at[i]->route->name), WIDEST_ROUTE));
	if (r->routes.len) {
		print_routes(report, width);
		print_slowest(report, width);
	}
	print_lines(report->out, notes);
}

/* The parts are rounded so that they still add up to the rounded whole. */
static void json_time(struct json *json, const uint64_t time[TIME_KINDS])
{
	uint64_t sum = 0, written = 0;

	json_begin_object(json, "time_ms");
	for (enum time_kind kind = 0; kind < TIME_KINDS; kind++) {
		sum += time[kind];
		uint64_t rounded = (sum + MICROSECOND / 2) / MICROSECOND * MICROSECOND;
		json_milliseconds(json, time_kind_name(kind), rounded - written);
		written = rounded;
	}
	json_end_object(json);
}

/* Writes the request's members into the open object. */
static void json_request(struct json *json, const struct analysis *a,
			 const struct request_summary *request)
{
	json_uint(json, "id", request->tag.id);
	json_uint(json, "pid", request->pid);
	json_text(json, "route", request->tag.route->name);
	json_text(json, "trace_id", *request->tag.trace_id ? request->tag.trace_id : NULL);
	if (request->status)
		json_uint(json, "status", request->status);
	else
		json_text(json, "status", NULL);
	json_bool(json, "failed", request->failed);
	json_number(json, "start_ms", start_ms(a, request));
	json_milliseconds(json, "duration_ms", request->duration);
	json_time(json, request->time);
}

static void json_route(struct json *json, const struct route_totals *route)
{
	json_begin_object(json, NULL);
	json_text(json, "name", route->route->name);
	json_uint(json, "count", route->durations.count);
	json_uint(json, "errors", route->errors);
	json_milliseconds(json, "p50_ms", histogram_percentile(&route->durations, 50));
	json_milliseconds(json, "p99_ms", histogram_percentile(&route->durations, 99));
	json_milliseconds(json, "max_ms", route->durations.max);
	json_milliseconds(json, "total_ms", route->durations.sum);
	json_time(json, route->time);
	json_end_object(json);
}

static void print_json(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct request_report *r = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_begin_array(json, "routes");
	vec_each(route, &r->routes)
		json_route(json, *route);
	json_end_array(json);
	json_begin_array(json, "slowest");
	vec_each(request, &a->requests.slowest) {
		json_begin_object(json, NULL);
		json_request(json, a, request);
		json_end_object(json);
	}
	json_end_array(json);
	request_notes_json(json, a);
	if (r->waterfalls.len) {
		json_begin_array(json, "requests");
		vec_each(waterfall, &r->waterfalls) {
			json_begin_object(json, NULL);
			json_request(json, a, &waterfall->request);
			json_text(json, "path", waterfall->path);
			json_bool(json, "finished", waterfall->finished);
			waterfall_json(waterfall, json);
			json_end_object(json);
		}
		json_end_array(json);
	}
	json_end_object(json);
}

static void deinit(struct report *report)
{
	struct request_report *r = report->state;

	vec_each(waterfall, &r->waterfalls)
		waterfall_deinit(waterfall);
	vec_free(&r->waterfalls);
	vec_free(&r->routes);
}

const struct report_kind requests_report = {
	.name = "requests",
	.state_size = sizeof(struct request_report),
	.views = 1U << VIEW_STATES,
	.wants_paths = true,
	.on_request = on_request,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
