#include "live/figures.h"

#include <time.h>

#include "base/clock.h"
#include "base/text.h"

#define LINES_PER_FINDING 3

static struct label format_rate(const struct figures *f, uint64_t count)
{
	double rate = (double)count * SECOND / (double)MAX(f->duration, 1);
	struct label label;

	snprintf(label.text, sizeof(label.text), "%.1f", rate);
	return rate < 10 && count ? label : format_count((uint64_t)(rate + 0.5));
}

static struct label format_gauge(const struct figures *f, enum gauge gauge)
{
	uint64_t value = (uint64_t)MIN(MAX(f->gauges[gauge] + 0.5, 0), 1e18);

	return !f->has_gauge[gauge]	 ? (struct label){ "-" } :
	       gauge <= GAUGE_ALLOCATION ? format_size(value) :
					   format_count(value);
}

static void add_overview(const struct figures *f, line_list *out)
{
	char stamp[16];
	struct tm local;

	localtime_r(&(time_t){ f->end_utc / SECOND }, &local);
	strftime(stamp, sizeof(stamp), "%T", &local);
	lines_add(out, STYLE_HEADING, "%s  %s", stamp, f->title);
	lines_add(out, STYLE_PLAIN, "CPU %.0f%%   Memory %s   Heap %s   Allocating %s/s",
		  percent(f->cpu_ns, f->duration), format_gauge(f, GAUGE_RESIDENT).text,
		  format_gauge(f, GAUGE_HEAP).text, format_gauge(f, GAUGE_ALLOCATION).text);
	lines_add(out, STYLE_PLAIN, "GC %s/s, paused %.1f%%, longest %s   Exceptions %s/s",
		  format_rate(f, f->collections).text, percent(f->pause_ns, f->duration),
		  f->longest_pause ? format_time(f->longest_pause).text : "-",
		  format_rate(f, f->exceptions).text);
	lines_add(out, STYLE_PLAIN,
		  "Pool %s threads, %s queued   Locks %s waits/s, %.1f threads waiting",
		  format_gauge(f, GAUGE_POOL_THREADS).text, format_gauge(f, GAUGE_POOL_QUEUE).text,
		  format_gauge(f, GAUGE_CONTENTIONS).text,
		  percent(f->lock_wait_ns, f->duration) / 100);
	if (f->lost)
		lines_add(out, STYLE_WARNING, "%s were lost, so these figures are too low.",
			  format_counted(f->lost, "event").text);
}

static void add_routes(const struct figures *f, size_t rows, line_list *out)
{
	if (!f->routes.len && !f->has_gauge[GAUGE_OPEN_REQUESTS])
		return;
	lines_add(out, STYLE_HEADING, "%10s %9s %9s %9s  Route (%s in progress)", "Requests/s",
		  "Errors/s", "p50", "p99", format_gauge(f, GAUGE_OPEN_REQUESTS).text);
	for (const struct route_figures *route = f->routes.at;
	     route < f->routes.at + MIN(f->routes.len, rows); route++)
		lines_add(out, STYLE_PLAIN, "%10s %9s %9s %9s  %s",
			  format_rate(f, route->count).text, format_rate(f, route->errors).text,
			  format_time(route->p50).text, format_time(route->p99).text, route->name);
	if (f->request_note)
		lines_add(out, STYLE_WARNING, "%s", f->request_note);
}

void figures_lines(const struct figures *f, size_t width, size_t height, line_list *out)
{
	add_overview(f, out);
	lines_add(out, STYLE_HEADING,
		  f->findings.len ? "Findings of the last ten seconds" : "No findings");
	vec_each(finding, &f->findings) {
		if (out->len + LINES_PER_FINDING <= height / 2 || finding == f->findings.at)
			lines_add_wrapped(out, STYLE_WARNING, finding->text, width,
					  LINES_PER_FINDING);
	}
	add_routes(f, (height - MIN(height, out->len + 2)) / 2, out);
	lines_add(out, STYLE_HEADING, "%10s %9s  Method", "Own CPU", "In all");
	for (size_t i = 0; i < f->methods.len && out->len < height; i++)
		lines_add(out, STYLE_PLAIN, "%9.0f%% %8.0f%%  %s",
			  percent(f->methods.at[i].self, f->duration),
			  percent(f->methods.at[i].inclusive, f->duration), f->methods.at[i].shown);
}

static void json_lists(const struct figures *f, struct json *json)
{
	json_begin_array(json, "routes");
	vec_each(route, &f->routes) {
		json_begin_object(json, NULL);
		json_text(json, "name", route->name);
		json_uint(json, "count", route->count);
		json_uint(json, "errors", route->errors);
		json_milliseconds(json, "p50_ms", route->p50);
		json_milliseconds(json, "p99_ms", route->p99);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "methods");
	vec_each(method, &f->methods) {
		json_begin_object(json, NULL);
		json_text(json, "name", method->name);
		json_milliseconds(json, "self_ms", method->self);
		json_milliseconds(json, "inclusive_ms", method->inclusive);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "findings");
	vec_each(finding, &f->findings) {
		json_begin_object(json, NULL);
		json_text(json, "kind", finding->kind);
		json_text(json, "text", finding->text);
		json_end_object(json);
	}
	json_end_array(json);
}

void figures_json(const struct figures *f, struct json *json)
{
	static const char *const keys[GAUGES] = {
		"heap_bytes",	"resident_bytes", "allocated_bytes_per_second",
		"pool_threads", "pool_queue",	  "lock_waits_per_second",
		"open_requests"
	};

	json_begin_object(json, NULL);
	json_uint(json, "pid", f->pid);
	json_uint(json, "end_unix_ms", f->end_utc / MILLISECOND);
	json_milliseconds(json, "duration_ms", f->duration);
	json_number(json, "cpu_percent", percent(f->cpu_ns, f->duration));
	json_uint(json, "collections", f->collections);
	json_milliseconds(json, "gc_pause_ms", f->pause_ns);
	json_uint(json, "exceptions", f->exceptions);
	json_milliseconds(json, "lock_wait_ms", f->lock_wait_ns);
	for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
		if (f->has_gauge[gauge])
			json_number(json, keys[gauge], f->gauges[gauge]);
		else
			json_text(json, keys[gauge], NULL);
	}
	json_uint(json, "lost", f->lost);
	json_text(json, "requests_note", f->request_note);
	json_lists(f, json);
	json_end_object(json);
}

void finding_figures_deinit(struct finding_figures *finding)
{
	free(finding->text);
	free(finding->subject);
}

void figures_free(struct figures *f)
{
	if (!f)
		return;
	vec_each(route, &f->routes)
		free(route->name);
	vec_each(method, &f->methods) {
		free(method->name);
		free(method->shown);
	}
	vec_each(finding, &f->findings)
		finding_figures_deinit(finding);
	vec_free(&f->routes);
	vec_free(&f->methods);
	vec_free(&f->findings);
	free(f->title);
	free(f->request_note);
	free(f);
}
