#include "cli/job.h"
#include "symbols/source.h"

#define DEFAULT_LEAST_PERCENT 1.0

static const struct report_kind *const kinds[] = {
	&summary_report, &top_report,	     &tree_report,  &threads_report,  &gc_report,
	&locks_report,	 &exceptions_report, &alloc_report, &jit_report,      &requests_report,
	&calls_report,	 &counters_report,   &lines_report, &annotate_report, &startup_report,
	&heap_report,	 &slow_calls_report
};

struct report_request {
	struct job_request job;
	const char *paths[3]; /* ended by NULL; a diff has two */
	const char *output;
	directory_list source_directories;
	bool json;
};

static struct error *parse_options(const struct arguments *arguments,
				   struct report_options *options)
{
	const char *least = arguments_get(arguments, "min-percent");
	char *end = NULL;

	options->inclusive = arguments_get(arguments, "inclusive");
	options->verbose = arguments_get(arguments, "verbose");
	options->type = arguments_get(arguments, "type");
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

static struct error *choose_kind(const struct arguments *arguments, struct report_request *r)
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
		r->paths[0] = words[strcmp(words[0], "diff") == 0];
		r->paths[1] = words[2];
		r->job.kind = job_adapt_to_snapshot(arguments, &r->job, r->paths[0]) ?
				      &heap_report :
				      &top_report;
		return NULL;
	}
	bool is_snapshot = job_adapt_to_snapshot(arguments, &r->job, words[0]);
	/* An option that only one view has implies that view. */
	const char *name = count > 1				? words[1] :
			   r->job.options.method		? "tree" :
			   arguments_get(arguments, "view")	? "topN" :
			   filter_needs_request(&r->job.filter) ? "requests" :
			   is_snapshot || r->job.options.type	? "heap" :
								  "summary";
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		r->job.kind = strcasecmp(name, kinds[i]->name) == 0 ? kinds[i] : r->job.kind;
	if (!r->job.kind)
		return error_remedy(
			error_new("there is no view '%s'", name),
			"choose summary, requests, calls, slow-calls, topN, tree, lines, annotate, "
			"threads, "
			"gc, heap, locks, exceptions, alloc, jit, startup, counters or diff");
	bool names_method = (r->job.kind == &tree_report || r->job.kind == &annotate_report) &&
			    count > 2 && !r->job.options.method;
	if (r->job.kind == &annotate_report && !names_method)
		return error_remedy(
			error_new("annotate needs a method"),
			"write 'dntrace report FILE annotate METHOD', with any part of its name");
	if (names_method)
		r->job.options.method = words[2];
	return arguments_allow(arguments, 2 + names_method);
}

static void read_source(const void *context, const struct document *document, struct source *ret)
{
	const struct report_request *r = context;

	*ret = source_find(document, &r->source_directories,
			   &(struct symbol_places){ -1, false, &r->job.symbol_directories,
						    r->job.symbol_servers });
}

static struct error *parse(const struct arguments *arguments, struct report_request *r)
{
	r->output = arguments_get(arguments, "output");
	r->json = arguments_get(arguments, "json");
	TRY(job_parse(arguments, &r->job));
	TRY(parse_options(arguments, &r->job.options));
	TRY(directories_of(arguments, "source", &r->source_directories));
	r->job.options.read_source = arguments_get(arguments, "no-source") ? NULL : read_source;
	r->job.options.source_context = r;
	TRY(choose_kind(arguments, r));
	r->job.filter.without_idle =
		!arguments_get(arguments, "idle") && r->job.kind != &startup_report;
	const char *extension = r->output ? strrchr(r->output, '.') ?: "" : "";
	if (strcasecmp(extension, ".html") == 0 || strcasecmp(extension, ".htm") == 0) {
		if (r->json)
			return error_new("a page cannot show JSON");
		r->job.kind = &page_report;
	} else if (r->job.kind->views && arguments_get(arguments, "view")) {
		return error_new(
			"--view goes with topN, tree, lines, annotate and diff, not with %s",
			r->job.kind->name);
	} else if (!r->job.options.read_source) {
		return error_new("--no-source goes with a page");
	} else if (r->job.options.type && r->job.kind != &heap_report) {
		return error_new("--type goes with heap");
	} else if (r->job.kind == &heap_report && filter_is_set(&r->job.filter)) {
		return error_new(
			"a snapshot is of one process at one moment, so heap takes no filter");
	} else if (r->source_directories.len && r->job.kind != &annotate_report) {
		return error_new("--source goes with annotate, or with a page");
	} else if (r->job.options.method && r->job.kind != &tree_report &&
		   r->job.kind != &annotate_report) {
		return error_new("--callers and --callees go with tree");
	} else if (r->job.kind == &startup_report &&
		   (r->job.filter.thread || r->job.filter.from || r->job.filter.to)) {
		return error_new("--thread, --from and --to do not go with startup");
	} else if (r->job.kind->ignores_requests && filter_needs_request(&r->job.filter)) {
		return error_new("--route and --request do not go with %s", r->job.kind->name);
	} else if (r->job.filter.thread &&
		   (r->job.kind == &requests_report || r->job.kind == &calls_report)) {
		return error_new("a request has no one thread, so --thread does not go with %s",
				 r->job.kind->name);
	}
	r->json |= strcasecmp(extension, ".json") == 0;
	r->job.options.compact = !r->json && !r->job.options.verbose;
	return NULL;
}

static void print(const struct report_request *r, struct job jobs[2])
{
	struct report *report = &jobs[r->paths[1] != NULL].report;

	if (r->paths[1])
		r->job.kind->print_diff(&jobs[0].report, report, r->json);
	else if (r->json)
		r->job.kind->print_json(report);
	else if (!report->missing)
		r->job.kind->print(report);
	if (r->json)
		fputc('\n', report->out);
}

static struct error *make_report(const struct report_request *r)
{
	struct job jobs[2] = { 0 };
	struct error *err = NULL;
	struct output output;
	struct tables tables;

	TRY(job_open_output(&output, r->output, false, r->paths));
	tables_init(&tables);
	for (size_t i = 0; !err && r->paths[i]; i++) {
		job_init(&jobs[i], &r->job, &tables, &output);
		err = job_load(&jobs[i], &r->job, r->paths[i]);
		if (!err && jobs[i].report.missing)
			warn("%s: %s", r->paths[i], jobs[i].report.missing);
		if (!err && jobs[i].report.remark)
			say("%s: %s", r->paths[i], jobs[i].report.remark);
	}
	if (!err)
		print(r, jobs);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		job_deinit(&jobs[i]);
	tables_deinit(&tables);
	TRY(error_first(err, output_close(&output)));
	if (r->output && strcmp(r->output, "-") != 0 && output.size)
		say("Wrote %s.", r->output);
	return NULL;
}

static struct error *run(const struct arguments *arguments)
{
	struct report_request request = { 0 };
	struct error *err = parse(arguments, &request) ?: make_report(&request);

	job_request_deinit(&request.job);
	vec_free(&request.source_directories);
	return err;
}

static const struct option_spec options[] = {
	FILTER_OPTIONS,
	{ .help = "For topN, tree, lines, annotate and diff" },
	{ .name = "view",
	  .value = "STACKS",
	  .help = "cpu (default), thread-time, blocked, alloc, exceptions, locks, async, heap, "
		  "live-heap, or an event" },
	{ .name = "idle", .help = "In thread-time, include the time that threads are idle" },
	{ .name = "inclusive", .help = "Rank functions with their callees included" },
	{ .name = "callees",
	  .value = "METHOD",
	  .help = "Start the tree at the frames with this in their name" },
	{ .name = "callers", .value = "METHOD", .help = "Like --callees, but show the callers" },
	{ .name = "depth", .value = "N", .help = "Show this many levels of the tree" },
	{ .name = "min-percent",
	  .value = "P",
	  .help = "Leave out branches under this share (default: 1)" },
	{ .help = "For heap" },
	{ .name = "type", .value = "NAME", .help = "Show why the objects of this type are alive" },
	{ .help = "Output" },
	{ .name = "number", .letter = 'n', .value = "N", .help = "How many rows" },
	{ .name = "verbose", .letter = 'v', .help = "Shorten no name, stack, tree or list" },
	{ .name = "json", .help = "Print JSON" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  .help = "Write to a file; FILE.html makes a page with every view" },
	NAMING_OPTIONS,
	{ .name = "source",
	  .value = "DIR",
	  .help = "For annotate and a page, look here for source files" },
	{ .name = "no-source", .help = "Put no source text into a page" },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.operands = "FILE [VIEW] [OPTION...]\n       dntrace report diff OLD NEW [OPTION...]",
	.summary = "Explain a trace",
	.options = options,
	.epilogue =
		"Views:\n"
		"  summary     What stands out, and what was recorded (default)\n"
		"  requests    Each route's latency and where its time goes; with --request, a "
		"waterfall\n"
		"  calls       The requests' queries and outgoing calls\n"
		"  slow-calls  The calls that 'instrument --slower-than' recorded, and why they "
		"were slow\n"
		"  topN        The heaviest functions\n"
		"  tree        The call tree, or one method's callers or callees\n"
		"  lines       The heaviest source lines\n"
		"  annotate    The source of METHOD, with amounts beside its lines\n"
		"  threads     Each thread's time: running, runnable, and blocked by reason\n"
		"  gc          Each pause, percentiles, and the size of the heap over time\n"
		"  heap        A snapshot's roots and types, by the memory that they keep alive\n"
		"  locks       Waits for locks by stack, and who released them\n"
		"  exceptions  By type and stack\n"
		"  alloc       Allocations by type and stack\n"
		"  jit         The methods that were compiled\n"
		"  startup     Where a launched program's time goes, up to its first request "
		"or its exit\n"
		"  counters    The runtime's, Kestrel's and the pools' counters over time\n"
		"\n"
		"Examples:\n"
		"  dntrace report slow.nettrace\n"
		"  dntrace report slow.nettrace -o slow.html\n"
		"  dntrace report slow.nettrace annotate Orders.Total\n"
		"  dntrace report slow.nettrace tree --view async --route 'GET /orders/{id}'\n"
		"  dntrace report slow.nettrace tree --view blocked --callers Task.Wait\n",
	.run = run,
};
