#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "load/load.h"
#include "report/overview.h"

#define PROGRESS_DELAY (300 * MILLISECOND)
#define DEFAULT_LEAST_PERCENT 1.0

static const struct report_kind *const kinds[] = { &summary_report,    &top_report,   &tree_report,
						   &threads_report,    &gc_report,    &locks_report,
						   &exceptions_report, &alloc_report, &jit_report };

struct request {
	const struct report_kind *kind;
	const char *paths[2]; /* the second is set for a diff */
	const char *output;
	bool json;
	struct report_options options;
	struct filter filter;
	directory_list symbol_directories;
};

/* One trace being turned into one report. */
struct job {
	const struct report_kind *kind;
	struct analysis analysis;
	struct report report;
};

static struct error *parse_filter(const struct arguments *arguments, struct filter *filter)
{
	const char *from = arguments_get(arguments, "from"), *to = arguments_get(arguments, "to");
	uint64_t pid = 0;

	TRY(arguments_number(arguments, "pid", INT32_MAX, &pid));
	filter->pid = pid;
	filter->thread = arguments_get(arguments, "thread");
	if (from)
		TRY(duration_parse(from, &filter->from));
	if (to)
		TRY(duration_parse(to, &filter->to));
	return to && filter->to <= filter->from ?
		       error_with(STATUS_ARGUMENT, "--to has to be later than --from") :
		       NULL;
}

static struct error *parse_options(const struct arguments *arguments,
				   struct report_options *options)
{
	const char *view = arguments_get(arguments, "view") ?: "cpu",
		   *least = arguments_get(arguments, "min-percent");
	char *end = NULL;

	while (options->view < NAMED_VIEWS && strcasecmp(view, view_info(options->view)->name) != 0)
		options->view++;
	options->event_name = options->view == VIEW_EVENT ? view : NULL;
	options->inclusive = arguments_get(arguments, "inclusive");
	options->verbose = arguments_get(arguments, "verbose");
	options->callers = arguments_get(arguments, "callers");
	if (options->callers && arguments_get(arguments, "callees"))
		return error_new("choose either --callers or --callees");
	options->method = arguments_get(arguments, options->callers ? "callers" : "callees");
	options->least_percent = least ? strtod(least, &end) : DEFAULT_LEAST_PERCENT;
	if (least && (*end || end == least ||
		      !(options->least_percent >= 0 && options->least_percent <= 100)))
		return error_new("--min-percent needs a number from 0 to 100, not '%s'", least);
	TRY(arguments_number(arguments, "number", INT32_MAX, &options->rows));
	if (arguments_get(arguments, "number") && !options->rows)
		return error_new("--number has to be at least 1");
	return arguments_number(arguments, "depth", INT32_MAX, &options->depth);
}

static struct error *choose_kind(const struct arguments *arguments, struct request *r)
{
	const char *const *words = arguments->operands.at;
	size_t count = arguments->operands.len;

	if (!count)
		return error_remedy(error_new("no trace was given"), "see 'dntrace report --help'");
	r->paths[0] = words[0];
	if (strcmp(words[0], "diff") == 0 || (count > 1 && strcmp(words[1], "diff") == 0)) {
		if (count != 3)
			return error_remedy(error_new("diff needs two traces"),
					    "write 'dntrace report diff OLD NEW'");
		r->kind = &top_report;
		r->paths[0] = words[strcmp(words[0], "diff") == 0];
		r->paths[1] = words[2];
		return NULL;
	}
	/* An option that only one view has implies that view. */
	const char *name = count > 1			    ? words[1] :
			   r->options.method		    ? "tree" :
			   arguments_get(arguments, "view") ? "topN" :
							      "summary";
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		r->kind = strcasecmp(name, kinds[i]->name) == 0 ? kinds[i] : r->kind;
	if (!r->kind)
		return error_remedy(error_new("there is no view '%s'", name),
				    "choose summary, topN, tree, threads, gc, locks, exceptions, "
				    "alloc, jit or diff");
	bool names_method = r->kind == &tree_report && count > 2 && !r->options.method;
	if (names_method)
		r->options.method = words[2];
	return arguments_allow(arguments, 2 + names_method);
}

static struct error *parse(const struct arguments *arguments, struct request *r)
{
	r->output = arguments_get(arguments, "output");
	r->json = arguments_get(arguments, "json");
	TRY(parse_filter(arguments, &r->filter));
	TRY(parse_options(arguments, &r->options));
	TRY(symbol_directories(arguments, &r->symbol_directories));
	TRY(choose_kind(arguments, r));
	const char *extension = r->output ? strrchr(r->output, '.') ?: "" : "";
	if (strcasecmp(extension, ".html") == 0 || strcasecmp(extension, ".htm") == 0) {
		if (r->json || r->paths[1])
			return error_new("a page cannot show %s", r->json ? "JSON" : "a diff");
		r->kind = &page_report;
	} else if (r->kind->views && arguments_get(arguments, "view")) {
		return error_new("--view goes with topN, tree and diff, not with %s",
				 r->kind->name);
	} else if (r->options.method && r->kind != &tree_report) {
		return error_new("--callers and --callees go with tree");
	}
	r->json |= strcasecmp(extension, ".json") == 0;
	return NULL;
}

static void show_progress(uint64_t done, uint64_t total)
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

static void observe(void *context, const struct observation *observation)
{
	struct job *job = context;

	if (job->kind->observe)
		job->kind->observe(&job->report, observation);
}

/* A filter that selects nothing is a mistake, and an empty report would hide it. */
static struct error *check_filter(const struct analysis *a, const char *path)
{
	const struct filter *filter = &a->config.filter;

	if (filter->pid && !map_find_id(&a->inventory.processes, filter->pid))
		return error_with(STATUS_ARGUMENT, "%s has no process %u", path, filter->pid);
	if (filter->from && a->from >= a->last_time)
		return error_with(STATUS_ARGUMENT, "%s ends after %s, before --from", path,
				  format_time(a->last_time - a->info.start).text);
	vec_each(thread, &a->threads.all) {
		if (analysis_selects(a, *thread))
			return NULL;
	}
	return filter->thread ?
		       error_with(STATUS_ARGUMENT, "%s has no thread '%s'", path, filter->thread) :
		       NULL;
}

static struct error *analyse(struct job *job, const struct request *r, const char *path,
			     struct tables *tables)
{
	const struct report_kind *kind = job->kind = r->kind;
	unsigned chosen = !kind->views || kind == &page_report ? 1U << r->options.view : 0;
	bool cut = false;

	job->report = (struct report){ &r->options, &job->analysis, xcalloc(1, kind->state_size),
				       .out = NULL };
	analysis_init(&job->analysis,
		      &(struct analysis_config){ tables, r->filter, kind->views | chosen,
						 r->options.event_name, kind->wants_compilations,
						 observe, job });
	struct error *err = load_trace(&(struct load_config){ path, tables, &r->symbol_directories,
							      &job->analysis.sink, show_progress },
				       &cut);
	clear_status();
	TRY(err);
	TRY(check_filter(&job->analysis, path));
	TRY(kind->finish(&job->report));
	auto_free char *warning = overview_warning(&job->analysis.inventory);
	if (warning || cut)
		warn("%s: %s", path,
		     warning ?: "The file is cut short, but none of its events are missing.");
	if (job->report.missing)
		warn("%s: %s", path, job->report.missing);
	return NULL;
}

static void job_deinit(struct job *job)
{
	if (!job->kind)
		return;
	if (job->kind->deinit)
		job->kind->deinit(&job->report);
	analysis_deinit(&job->analysis);
	free(job->report.state);
	free(job->report.missing);
}

static struct error *open_output(const struct request *r, FILE **ret)
{
	struct stat output, input;

	*ret = stdout;
	if (!r->output || strcmp(r->output, "-") == 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(r->paths) && r->paths[i]; i++) {
		if (stat(r->output, &output) == 0 && stat(r->paths[i], &input) == 0 &&
		    output.st_dev == input.st_dev && output.st_ino == input.st_ino)
			return error_with(STATUS_ARGUMENT,
					  "the report would overwrite the trace %s", r->paths[i]);
	}
	/* A report shows as much of the process as its trace does. */
	int fd = open(r->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	*ret = fd < 0 ? NULL : fdopen(fd, "w");
	return *ret ? NULL :
		      error_status(error_errno(errno, "cannot write %s", r->output),
				   STATUS_TRACING);
}

static struct error *print(const struct request *r, struct job jobs[2])
{
	struct report *report = &jobs[r->paths[1] != NULL].report;

	TRY(open_output(r, &report->out));
	report->json.out = report->out;
	if (r->paths[1] && r->json)
		diff_print_json(&jobs[0].report, report);
	else if (r->paths[1])
		diff_print(&jobs[0].report, report);
	else if (r->json)
		r->kind->print_json(report);
	else if (!report->missing)
		r->kind->print(report);
	if (r->json)
		fputc('\n', report->out);
	if (report->out == stdout)
		return NULL;
	bool failed = ferror(report->out);
	if (fclose(report->out) != 0 || failed)
		return error_status(error_errno(errno, "cannot write %s", r->output),
				    STATUS_TRACING);
	say("Wrote %s.", r->output);
	return NULL;
}

static struct error *run(const struct arguments *arguments)
{
	struct request request = { 0 };
	struct job jobs[2] = { 0 };
	struct tables tables;

	tables_init(&tables);
	struct error *err = parse(arguments, &request);
	for (size_t i = 0; !err && i < ARRAY_SIZE(jobs) && request.paths[i]; i++)
		err = analyse(&jobs[i], &request, request.paths[i], &tables);
	err = err ?: print(&request, jobs);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		job_deinit(&jobs[i]);
	vec_free(&request.symbol_directories);
	tables_deinit(&tables);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "Which part of the trace" },
	{ "pid", 0, "PID", "Only this process" },
	{ "thread", 0, "THREAD", "Only the thread with this id, or those with this name" },
	{ "from", 0, "TIME", "From this long after the start: 1.5s, 200ms" },
	{ "to", 0, "TIME", "Up to this long after the start" },
	{ .help = "For topN, tree and diff" },
	{ "view", 0, "STACKS",
	  "cpu (default), thread-time, blocked, alloc, exceptions, locks, or an event" },
	{ "inclusive", 0, NULL, "Rank functions with their callees included" },
	{ "callees", 0, "METHOD", "Start the tree at the frames with this in their name" },
	{ "callers", 0, "METHOD", "The same, but going outwards" },
	{ "depth", 0, "N", "Show this many levels of the tree" },
	{ "min-percent", 0, "P", "Leave out branches under this share (default: 1)" },
	{ .help = "Output" },
	{ "number", 'n', "N", "How many rows" },
	{ "verbose", 'v', NULL, "Shorten no name, stack or list" },
	{ "json", 0, NULL, "Print JSON" },
	{ "output", 'o', "FILE", "Write to a file; FILE.html makes a page with every view" },
	{ "symbols", 0, "DIR", "Look here for the debug files of native code" },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.operands = "FILE [VIEW] [OPTION...]\n       dntrace report diff OLD NEW [OPTION...]",
	.summary = "Explain a trace",
	.options = options,
	.epilogue = "Views:\n"
		    "  summary     What was recorded, and what stands out (default)\n"
		    "  topN        The heaviest functions\n"
		    "  tree        The call tree, or one method's callers or callees\n"
		    "  threads     Each thread's time: running, runnable, and blocked by reason\n"
		    "  gc          Each pause, and percentiles\n"
		    "  locks       Waits for locks by stack, and who released them\n"
		    "  exceptions  By type and stack\n"
		    "  alloc       Allocations by type and stack\n"
		    "  jit         The methods that were compiled\n"
		    "\n"
		    "Examples:\n"
		    "  dntrace report slow.nettrace\n"
		    "  dntrace report slow.nettrace -o slow.html\n"
		    "  dntrace report slow.nettrace tree --view blocked --callers Task.Wait\n",
	.run = run,
};
