#include "cli/job.h"
#include "export/export.h"

static struct error *print(const struct arguments *arguments, struct job_request *request)
{
	struct output output;

	if (!arguments->operands.len)
		return error_remedy(error_new("no trace was given"), "see 'dntrace script --help'");
	TRY(arguments_allow(arguments, 1));
	TRY(job_parse(arguments, request));
	request->options.event_name = arguments_get(arguments, "event");
	request->options.without_lines = arguments_get(arguments, "no-lines");
	TRY(job_open_output(&output, NULL, false, NULL));
	struct error *err = job_export(request, arguments->operands.at[0], &output);
	return error_first(err, output_close(&output));
}

static struct error *run(const struct arguments *arguments)
{
	struct job_request request = { .kind = arguments_get(arguments, "json") ?
						       &script_json_export :
						       &script_export };
	struct error *err = print(arguments, &request);

	job_request_deinit(&request);
	return err;
}

static const struct option_spec options[] = {
	FILTER_OPTIONS,
	{ .name = "event",
	  .value = "NAME",
	  .help = "Only this event: cpu, sched:sched_switch, Provider/Event" },
	{ .help = "Output" },
	{ .name = "json", .help = "Print a line of JSON for each event" },
	NAMING_OPTIONS,
	{ .name = "no-lines", .help = "Print no source line under a frame" },
	{ 0 },
};

const struct command script_command = {
	.name = "script",
	.operands = "FILE [OPTION...]",
	.summary = "Print every event, as perf script does",
	.options = options,
	.epilogue = "Example:\n  dntrace script slow.nettrace --event cpu | stackcollapse-perf.pl "
		    "| flamegraph.pl >cpu.svg\n",
	.run = run,
};
