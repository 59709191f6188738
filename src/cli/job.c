#include "cli/job.h"

#include <sys/stat.h>

#include "analysis/runtime_support.h"
#include "base/clock.h"
#include "cli/open_output.h"
#include "load/load.h"
#include "report/overview.h"

#define PROGRESS_DELAY (300 * MILLISECOND)

struct error *directories_of(const struct arguments *arguments, const char *name,
			     directory_list *out)
{
	vec_each(option, &arguments->options) {
		struct stat st;
		if (strcmp(option->name, name) != 0)
			continue;
		if (stat(option->value, &st) < 0 || !S_ISDIR(st.st_mode))
			return error_with(STATUS_ARGUMENT,
					  "--%s needs a directory, and '%s' is not one", name,
					  option->value);
		vec_push(out, option->value);
	}
	return NULL;
}

static void warn_of_server(const char *text)
{
	warn("%s", text);
}

static struct error *parse_servers(const struct arguments *arguments, struct job_request *r)
{
	r->symbol_servers = xcalloc(1, sizeof(*r->symbol_servers));
	r->symbol_servers->warn = warn_of_server;
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "symbol-server") != 0)
			continue;
		if (strncasecmp(option->value, "http://", 7) != 0 &&
		    strncasecmp(option->value, "https://", 8) != 0)
			return error_remedy(error_with(STATUS_ARGUMENT,
						       "--symbol-server needs a URL that "
						       "begins with http:// or https://"),
					    "for a directory, use --symbols");
		vec_push(&r->symbol_servers->list, (struct symbol_server){ .url = option->value });
	}
	return NULL;
}

void job_request_deinit(struct job_request *r)
{
	if (r->symbol_servers)
		symbol_servers_deinit(r->symbol_servers);
	free(r->symbol_servers);
	vec_free(&r->symbol_directories);
}

static struct error *parse_request(const char *text, struct filter *filter)
{
	if (strlen(text) == TRACE_ID_LENGTH && !text[strspn(text, "0123456789abcdefABCDEF")])
		filter->trace_id = text;
	else if (!text_to_u64(text, 10, &filter->request_id) || !filter->request_id)
		return error_remedy(
			error_with(STATUS_ARGUMENT,
				   "'%s' is neither the number of a request nor a trace id", text),
			"'dntrace report FILE requests' lists the slowest requests");
	return NULL;
}

struct error *job_parse(const struct arguments *arguments, struct job_request *r)
{
	const char *from = arguments_get(arguments, "from"), *to = arguments_get(arguments, "to");
	const char *view = arguments_get(arguments, "view") ?: "cpu";
	uint64_t pid = 0;

	while (r->options.view < NAMED_VIEWS &&
	       strcasecmp(view, view_info(r->options.view)->name) != 0)
		r->options.view++;
	r->options.event_name = r->options.view == VIEW_EVENT ? view : NULL;
	TRY(directories_of(arguments, "symbols", &r->symbol_directories));
	TRY(parse_servers(arguments, r));
	r->options.raw_frames = arguments_get(arguments, "raw-frames");
	TRY(arguments_number(arguments, "pid", INT32_MAX, &pid));
	r->filter.pid = pid;
	r->filter.thread = arguments_get(arguments, "thread");
	r->filter.route = arguments_get(arguments, "route");
	if (arguments_get(arguments, "request"))
		TRY(parse_request(arguments_get(arguments, "request"), &r->filter));
	if (r->filter.thread && r->options.view == VIEW_ASYNC)
		return error_new(
			"a request has no one thread, so --thread does not go with the view async");
	if (from)
		TRY(duration_parse(from, &r->filter.from));
	if (to)
		TRY(duration_parse(to, &r->filter.to));
	return to && r->filter.to <= r->filter.from ?
		       error_with(STATUS_ARGUMENT, "--to has to be later than --from") :
		       NULL;
}

bool job_adapt_to_snapshot(const struct arguments *arguments, struct job_request *r,
			   const char *path)
{
	bool adapts = !arguments_get(arguments, "view") && load_is_heap_snapshot(path);

	r->options.view = adapts ? VIEW_HEAP : r->options.view;
	return adapts;
}

struct error *job_open_output(struct output *output, const char *path, bool binary,
			      const char *const *inputs)
{
	struct stat written, read;

	for (; path && *inputs; inputs++) {
		if (stat(path, &written) == 0 && stat(*inputs, &read) == 0 &&
		    written.st_dev == read.st_dev && written.st_ino == read.st_ino)
			return error_remedy(error_with(STATUS_ARGUMENT,
						       "the output would overwrite the trace %s",
						       *inputs),
					    "choose another path with -o");
	}
	TRY(open_output(output, path ?: "-", binary, -1));
	output->patient = true;
	return NULL;
}

void job_show_progress(uint64_t done, uint64_t total)
{
	static uint64_t due;
	uint64_t now = clock_now();

	if (due && now >= due && total)
		show_status("Reading the trace: %.0f%%", percent(done, total));
	else if (due && now >= due)
		show_status("Reading the trace: %s", format_size(done).text);
	if (now >= due)
		due = now + PROGRESS_DELAY;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct job *job = context;

	if (job->kind->on_sample)
		job->kind->on_sample(&job->report, sample);
}

static struct error *output_failure(struct job *job)
{
	struct error *failure = job->report.output->failure;

	if (!failure)
		return NULL;
	/* Return a copy. The output keeps its error, so that it writes nothing more. */
	return error_status(error_errno(failure->errnum, "%s", failure->what), failure->status);
}

static struct error *on_record(void *context, const struct thread *thread,
			       const struct record *record, const struct request_tag *request)
{
	struct job *job = context;

	job->report.request = request;
	TRY(job->kind->record(&job->report, thread, record));
	return output_failure(job);
}

static void on_request(void *context, const struct request *request,
		       const struct critical_path *path)
{
	struct job *job = context;

	job->kind->on_request(&job->report, request, path);
}

static struct error *flush(struct sink *sink)
{
	struct job *job = container_of(sink, struct job, analysis.sink);

	if (job->kind->flush)
		TRY(job->kind->flush(&job->report));
	fflush(job->report.out);
	return output_failure(job);
}

void job_init(struct job *job, const struct job_request *r, struct tables *tables,
	      struct output *output)
{
	const struct report_kind *kind = job->kind = r->kind;
	unsigned chosen = !kind->views || kind == &page_report ? 1U << r->options.view : 0;
	FILE *out = output_stream(output);

	job->report = (struct report){ .options = &r->options,
				       .analysis = &job->analysis,
				       .state = xcalloc(1, kind->state_size),
				       .output = output,
				       .out = out,
				       .json.out = out };
	analysis_init(&job->analysis,
		      &(struct analysis_config){ .tables = tables,
						 .filter = r->filter,
						 .views = kind->views | chosen,
						 .event_name = r->options.event_name,
						 .wants_compilations = kind->wants_compilations,
						 .wants_heap_graph = kind->wants_heap_graph,
						 .raw_frames = kind->wants_raw_frames ||
							       r->options.raw_frames,
						 .on_sample = on_sample,
						 .record = kind->record ? on_record : NULL,
						 .on_request = kind->on_request ? on_request : NULL,
						 .wants_paths = kind->wants_paths,
						 .slowest_requests = r->options.rows,
						 .context = job });
	job->analysis.sink.flush = flush;
}

static struct error *check_request_filter(const struct analysis *a)
{
	const struct filter *filter = &a->config.filter;

	if (!filter_needs_request(filter) || a->selected_requests)
		return NULL;
	if (!a->model.requests.were_recorded)
		return error_remedy(error_with(STATUS_ARGUMENT, "the trace has no requests"),
				    "record them with --profile requests");
	vec_each(route, &a->model.requests.routes.list) {
		if (!filter_has_request(filter) && filter_selects_route(filter, *route))
			return NULL;
	}
	return error_remedy(
		filter_has_request(filter) ?
			error_with(STATUS_ARGUMENT,
				   "the trace, or the chosen part of it, has no such request") :
			error_with(STATUS_ARGUMENT, "the trace has no route '%s'", filter->route),
		"'dntrace report FILE requests' lists the routes and the slowest requests");
}

/* Fails if the filter selects nothing. That is a mistake, and an empty report would hide it. */
static struct error *check_filter(const struct analysis *a)
{
	const struct filter *filter = &a->config.filter;

	if (filter->pid && !model_find_process(&a->model, filter->pid))
		return error_with(STATUS_ARGUMENT, "the trace has no process %u", filter->pid);
	if (filter->from && a->from >= a->last_time)
		return error_with(STATUS_ARGUMENT, "the trace ends after %s, before --from",
				  format_time(a->last_time - a->info.start).text);
	vec_each(thread, &a->model.threads) {
		if (analysis_selects(a, *thread))
			return NULL;
	}
	return filter->thread ?
		       error_with(STATUS_ARGUMENT, "the trace has no thread '%s'", filter->thread) :
		       NULL;
}

struct error *job_finish(struct job *job)
{
	analysis_finish(&job->analysis);
	TRY(check_filter(&job->analysis));
	TRY(check_request_filter(&job->analysis));
	return job->kind->finish(&job->report);
}

struct error *job_load(struct job *job, const struct job_request *r, const char *path)
{
	/* Show no progress line if the report is already printing lines to a terminal. */
	bool scrolls = job->kind->record && !job->kind->print && isatty(job->report.output->fd),
	     cut = false;
	struct error *err =
		load_trace(&(struct load_params){ .path = path,
						  .tables = job->analysis.config.tables,
						  .symbol_directories = &r->symbol_directories,
						  .symbol_servers = r->symbol_servers,
						  .sink = &job->analysis.sink,
						  .progress = scrolls ? NULL : job_show_progress },
			   &cut);

	clear_status();
	TRY(err);
	TRY(job_finish(job));
	auto_free char *warning = overview_warning(&job->analysis.stats);
	if (warning || cut)
		warn("%s: %s", path,
		     warning ?: "The file is cut short, but none of its events are missing.");
	map_each(struct pdb_reference, pdb, &job->analysis.config.tables->frames.pdbs) {
		if (pdb->problem && !pdb->is_found)
			warn("%s Its code has no lines.", pdb->problem);
	}
	auto_free char *note = runtime_support_note(&job->analysis.model);
	if (note)
		warn("%s: %s", path, note);
	if (job->analysis.has_runtime_samples &&
	    (!job->kind->record || job->kind == &page_report) && job->kind != &threads_report)
		warn("%s: Its samples come from the runtime, which does not know which threads are "
		     "on a CPU. The view cpu leaves out only the waits that it recognises; "
		     "thread-time has them all.",
		     path);
	return NULL;
}

void job_deinit(struct job *job)
{
	if (!job->kind)
		return;
	if (job->kind->deinit)
		job->kind->deinit(&job->report);
	analysis_deinit(&job->analysis);
	free(job->report.state);
	free(job->report.missing);
	free(job->report.remark);
}

struct error *job_export(const struct job_request *request, const char *path, struct output *output)
{
	struct tables tables;
	struct job job;

	tables_init(&tables);
	job_init(&job, request, &tables, output);
	struct error *err = job_load(&job, request, path);
	if (!err && job.report.missing && request->may_be_empty)
		say("%s", job.report.missing);
	else if (!err && job.report.missing)
		err = error_with(STATUS_ARGUMENT, "there is nothing to write. %s",
				 job.report.missing);
	if (!err && job.kind->print && !job.report.missing)
		job.kind->print(&job.report);
	if (!err && job.report.remark)
		say("%s", job.report.remark);
	job_deinit(&job);
	tables_deinit(&tables);
	return err;
}
