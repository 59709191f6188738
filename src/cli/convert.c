#include "cli/job.h"
#include "cli/otlp_push.h"
#include "export/export.h"
#include "load/load.h"
#include "nettrace/writer.h"

/*
 * A default output name gets the format's first extension. An output name chooses the first format
 * that matches, so a longer extension must come before any that it ends with.
 */
static const struct format {
	const char *name;
	const struct report_kind *kind; /* NULL for NetTrace */
	bool binary;
	const char *extensions[4];
} formats[] = {
	{ .name = "perf",
	  .kind = &perf_export,
	  .binary = true,
	  .extensions = { ".perf.data", ".data", ".perf" } },
	{ .name = "pprof",
	  .kind = &pprof_export,
	  .binary = true,
	  .extensions = { ".pb.gz", ".pprof", ".prof", ".pprof.gz" } },
	{ .name = "speedscope",
	  .kind = &speedscope_export,
	  .extensions = { ".speedscope.json", ".speedscope" } },
	{ .name = "chromium",
	  .kind = &chromium_export,
	  .extensions = { ".chromium.json", ".trace.json" } },
	{ .name = "folded", .kind = &folded_export, .extensions = { ".folded", ".collapsed" } },
	{ .name = "script", .kind = &script_export, .extensions = { ".script", ".txt" } },
	{ .name = "gcdump", .kind = &gcdump_export, .binary = true, .extensions = { ".gcdump" } },
	{ .name = "otlp-profiles",
	  .kind = &otlp_profiles_export,
	  .binary = true,
	  .extensions = { ".profiles.binpb" } },
	{ .name = "otlp-traces",
	  .kind = &otlp_spans_export,
	  .binary = true,
	  .extensions = { ".traces.binpb" } },
	{ .name = "nettrace", .binary = true, .extensions = { ".nettrace" } },
};

static struct error *choose_format(const char *name, const char *output, const struct format **ret)
{
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		bool chosen = name && strcasecmp(name, format->name) == 0;
		for (size_t i = 0;
		     !name && output && i < ARRAY_SIZE(format->extensions) && format->extensions[i];
		     i++)
			chosen |= text_ends(output, format->extensions[i]);
		if (chosen) {
			*ret = format;
			return NULL;
		}
	}
	struct error *err = name   ? error_new("there is no format '%s'", name) :
			    output ? error_new("the name '%s' does not tell the format", output) :
				     error_new("no format was given");
	return error_remedy(err, "give --format perf, pprof, speedscope, chromium, folded, script, "
				 "gcdump or nettrace");
}

static char *default_output(const char *input, const struct format *format)
{
	const char *dot = strrchr(text_basename(input), '.');

	if (strcmp(input, "-") == 0)
		return xstrdup(input);
	return xasprintf("%.*s%s%s", (int)(dot ? (size_t)(dot - input) : strlen(input)), input,
			 format->kind ? "" : ".converted", format->extensions[0]);
}

static struct error *write_nettrace(const struct job_request *request, const char *path,
				    struct output *output, bool sample_profiler)
{
	struct sink *writer = nettrace_writer_new(output, sample_profiler);
	struct tables tables;
	bool cut = false;

	tables_init(&tables);
	struct load_params config = { .path = path,
				      .tables = &tables,
				      .symbol_directories = &request->symbol_directories,
				      .symbol_servers = request->symbol_servers,
				      .keeps_offsets = true,
				      .sink = writer,
				      .progress = job_show_progress };
	struct error *err = sample_profiler || request->symbol_directories.len ||
					    request->symbol_servers->list.len ?
				    load_trace(&config, &cut) ?: nettrace_writer_finish(writer) :
				    load_copy(&config, output_stream(output), &cut);
	clear_status();
	if (!err && cut)
		warn("%s was cut short. The new file has all its whole blocks.", path);
	nettrace_writer_free(writer);
	tables_deinit(&tables);
	return err;
}

static struct error *convert(const struct arguments *arguments, struct job_request *request)
{
	const struct filter *filter = &request->filter;
	bool sample_profiler = arguments_get(arguments, "sample-profiler");
	const char *given = arguments_get(arguments, "output");
	const struct format *format = formats;
	struct output output;

	if (!arguments->operands.len)
		return error_remedy(error_new("no trace was given"),
				    "see 'dntrace convert --help'");
	const char *path = arguments->operands.at[0];
	TRY(arguments_allow(arguments, 1));
	TRY(job_parse(arguments, request));
	TRY(parse_slower_than(arguments, &request->options.slower_than));
	job_adapt_to_snapshot(arguments, request, path);
	if (arguments_get(arguments, "otlp") ||
	    strcasecmp(arguments_get(arguments, "format") ?: "", "otlp") == 0)
		return given ? error_new("--otlp sends, and so takes no -o") :
			       otlp_push(request, path, arguments_get(arguments, "otlp"));
	TRY(choose_format(arguments_get(arguments, "format"), given, &format));
	request->kind = format->kind;
	request->options.without_lines = arguments_get(arguments, "no-lines");
	if (arguments_get(arguments, "view") && (!format->kind || format->kind->views))
		return error_new(
			"--view goes with pprof, speedscope and folded; %s holds every event",
			format->name);
	if (sample_profiler && format->kind)
		return error_new("--sample-profiler goes with --format nettrace");
	if (!format->kind && filter_is_set(filter))
		return error_new("--format nettrace keeps the whole trace, so it takes no filter");

	auto_free char *name = given ? xstrdup(given) : default_output(path, format);
	TRY(job_open_output(&output, name, format->binary, (const char *[]){ path, NULL }));
	struct error *err = format->kind ? job_export(request, path, &output) :
					   write_nettrace(request, path, &output, sample_profiler);
	TRY(error_first(err, output_close(&output)));
	if (strcmp(name, "-") != 0)
		say("Wrote %s (%s).", name, format_size(output.size).text);
	return NULL;
}

static struct error *run(const struct arguments *arguments)
{
	struct job_request request = { 0 };
	struct error *err = convert(arguments, &request);

	job_request_deinit(&request);
	return err;
}

struct error *convert_beside(const char *path, const char *format)
{
	__attribute__((cleanup(arguments_deinit))) struct arguments arguments = { 0 };

	vec_push(&arguments.operands, path);
	vec_push(&arguments.options, (struct given_option){ "format", format });
	return run(&arguments);
}

static const struct option_spec options[] = {
	FILTER_OPTIONS,
	{ .name = "view",
	  .value = "STACKS",
	  .help = "For pprof, speedscope and folded; as in report (default: cpu)" },
	{ .help = "Output" },
	{ .name = "format",
	  .value = "FORMAT",
	  .help = "perf, pprof, speedscope, chromium, folded, script, gcdump, otlp-profiles, "
		  "otlp-traces or nettrace" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  .help = "Where to write; without --format, its extension decides" },
	{ .name = "otlp",
	  .value = "URL",
	  .help = "Send the view and the slow requests over OTLP/HTTP instead" },
	SLOWER_THAN_OPTION,
	{ .name = "sample-profiler",
	  .help = "Add the events that dotnet-trace report and convert need" },
	{ .name = "no-lines", .help = "Give each function one frame, not one for each line" },
	NAMING_OPTIONS,
	{ 0 },
};

const struct command convert_command = {
	.name = "convert",
	.operands = "FILE (--format FORMAT | -o FILE) [OPTION...]",
	.summary = "Write a trace in another tool's format, or repair it",
	.options = options,
	.epilogue = "Examples:\n"
		    "  dntrace convert slow.nettrace -o perf.data && perf report\n"
		    "  dntrace convert slow.nettrace --format speedscope --view thread-time\n",
	.run = run,
};
