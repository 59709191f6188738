/* The self-contained HTML page. This folder gathers its data, and the modules of web/ show it. */
#include "analysis/display_name.h"
#include "analysis/findings.h"
#include "analysis/runtime_support.h"
#include "base/config.h"
#include "page/requests.h"
#include "page/samples.h"
#include "page/tracks.h"
#include "report/heap.h"
#include "report/overview.h"
#include "report/request_notes.h"
#include "report/self_check.h"
#include "report/symbol_notes.h"

#define WEB "src/page/web/"
#define HEAP_ROWS 500

struct page {
	struct findings findings;
	struct page_names names;
	struct page_samples samples;
	struct page_requests requests;
	struct counter_table counters;
	struct heap_summary heap;
};

static bool keeps_request(const struct page_samples *samples, uint32_t id)
{
	const struct page_requests *requests =
		&container_of(samples, struct page, samples)->requests;

	return id >= requests->lacks_waterfall.len || !requests->lacks_waterfall.at[id];
}

static struct page *page_of(const struct report *report)
{
	struct page *page = report->state;

	page->samples.names = &page->names;
	page->samples.analysis = report->analysis;
	page->samples.keeps_request = keeps_request;
	return page;
}

static void on_sample(struct report *report, const struct sample *sample)
{
	struct page *page = page_of(report);

	if (FINDING_VIEWS & 1U << sample->view)
		findings_add(&page->findings, sample);
	if (sample->view == VIEW_HEAP)
		heap_summary_add(&page->heap, &report->analysis->config.tables->frames, sample);
	if (sample->view != VIEW_GC_TRIGGERS)
		page_samples_add(&page->samples, sample);
}

static void on_request(struct report *report, const struct request *request,
		       const struct critical_path *path)
{
	struct page *page = page_of(report);

	page_requests_add(&page->requests, report->analysis, request, path);
	page_samples_end_request(&page->samples, request->start);
}

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	counter_table_add(&page_of(report)->counters, record);
	return NULL;
}

static struct error *finish(struct report *report)
{
	struct page *page = page_of(report);

	findings_finish(&page->findings, report->analysis);
	counter_table_finish(&page->counters);
	heap_summary_finish(&page->heap, NULL);
	return NULL;
}

static void write_findings(struct json *json, struct page *page)
{
	json_begin_array(json, "findings");
	vec_each(finding, &page->findings.list) {
		json_begin_object(json, NULL);
		json_text(json, "kind", finding->kind);
		json_text(json, "text", finding->text);
		json_uint(json, "view", finding->view);
		json_uint(json, "place",
			  page_place_in(&page->names, finding->function, finding->location));
		json_uint(json, "route", finding->route ? finding->route->index + 1 : 0);
		json_end_object(json);
	}
	json_end_array(json);
}

/* Returns the options that have left out a part of the trace, or "". */
static char *describe_filter(const struct filter *filter)
{
	struct buf text = { 0 };

	if (filter->pid)
		buf_printf(&text, " --pid %u", filter->pid);
	if (filter->thread)
		buf_printf(&text, " --thread %s", filter->thread);
	if (filter->route)
		buf_printf(&text, " --route '%s'", filter->route);
	if (filter->request_id)
		buf_printf(&text, " --request %lu", filter->request_id);
	if (filter->trace_id)
		buf_printf(&text, " --request %s", filter->trace_id);
	if (filter->from)
		buf_printf(&text, " --from %gs", (double)filter->from / 1e9);
	if (filter->to)
		buf_printf(&text, " --to %gs", (double)filter->to / 1e9);
	return buf_string(&text);
}

/* Writes a member that is a string, and frees that. */
static void write_and_free(struct json *json, const char *key, char *text)
{
	json_text(json, key, text);
	free(text);
}

static char *describe_recording(const struct analysis *a)
{
	auto_free char *lines = symbol_notes_on_lines(a, true);
	auto_free char *note = runtime_support_note(&a->model);
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return xstrdup("");
	overview_print(out, &a->stats, true);
	self_check_print(out, a);
	fprintf(out, "%s%s", lines, note ?: "");
	fclose(out);
	return text;
}

static void write_trace(struct json *json, const char *key, const struct analysis *a)
{
	json_begin_object(json, key);
	json_uint(json, "from", a->from - a->info.start);
	json_uint(json, "to", a->to - a->info.start);
	write_and_free(json, "heading", overview_heading(a));
	write_and_free(json, "processes", overview_processes(&a->model));
	write_and_free(json, "filter", describe_filter(&a->config.filter));
	write_and_free(json, "warning", overview_warning(&a->stats));
	write_and_free(json, "overview", describe_recording(a));
	write_and_free(json, "requestNotes",
		       a->selected_requests ? request_notes(a) : request_notes_absence(a));
	json_text(json, "heapProblem", a->heap.problem);
	json_end_object(json);
}

static void write_data(struct report *report, const struct report *earlier, struct columns *out)
{
	struct page *page = page_of(report);
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	write_trace(json, "trace", report->analysis);
	if (earlier)
		write_trace(json, "earlier", earlier->analysis);
	json_uint(json, "firstView", report->options->view);
	write_findings(json, page);
	page_samples_write(&page->samples, out, report->options);
	page_requests_write(&page->requests, out, &page->names, report->analysis);
	page_tracks_write(out, report->analysis, &page->counters);
	json_begin_object(json, "heap");
	json_int(json, "bytes", page->heap.total_bytes);
	json_int(json, "objects", page->heap.total_objects);
	heap_json_tables(json, &page->heap, HEAP_ROWS);
	json_end_object(json);
	page_names_write(&page->names, out, report->options);
	json_end_object(json);
}

/* Writes an import map, which gives each script of web/ its name without the extension. */
static void write_modules(FILE *out)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_begin_object(&json, "imports");
	for (const struct builtin_file *file = builtin_files; file->path; file++) {
		if (!text_starts(file->path, WEB) || !text_ends(file->path, ".js"))
			continue;
		auto_free char *name = xstrndup(text_basename(file->path),
						strlen(text_basename(file->path)) - strlen(".js"));
		auto_vec struct buf url = { 0 };
		buf_text(&url, "data:text/javascript;base64,");
		text_put_base64(&url, (const uint8_t *)file->text, strlen(file->text));
		json_text(&json, name, buf_string(&url));
	}
	json_end_object(&json);
	json_end_object(&json);
}

/* Prints the template, and fills in what it has in double braces. */
static void write_page(struct report *report, const struct report *earlier)
{
	const char *text = builtin_text(WEB "page.html");
	struct columns columns = { .json = &report->json };

	for (const char *open; (open = strstr(text, "{{")); text = strstr(open, "}}") + 2) {
		fwrite(text, 1, open - text, report->out);
		if (text_starts(open, "{{data}}"))
			write_data(report, earlier, &columns);
		else if (text_starts(open, "{{columns}}"))
			columns_finish(&columns, report->out);
		else if (text_starts(open, "{{modules}}"))
			write_modules(report->out);
		else
			fputs(builtin_text(WEB "page.css"), report->out);
	}
	fputs(text, report->out);
}

static void print(struct report *report)
{
	write_page(report, NULL);
}

static void print_diff(const struct report *before, struct report *after, bool as_json)
{
	struct page *page = page_of(after);

	page_samples_compare(&page->samples, &page_of(before)->samples);
	heap_summary_subtract(&page->heap, &page_of(before)->heap);
	heap_summary_finish(&page->heap, NULL);
	write_page(after, before);
}

static void deinit(struct report *report)
{
	struct page *page = report->state;

	findings_deinit(&page->findings);
	page_names_deinit(&page->names);
	page_samples_deinit(&page->samples);
	page_requests_deinit(&page->requests);
	counter_table_deinit(&page->counters);
	heap_summary_deinit(&page->heap);
}

const struct report_kind page_report = {
	.name = "page",
	.state_size = sizeof(struct page),
	.views = ((1U << VIEWS) - 1) & ~(1U << VIEW_EVENT),
	.wants_paths = true,
	.on_request = on_request,
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_diff = print_diff,
	.deinit = deinit,
	.record = on_record,
};
