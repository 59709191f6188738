#include "cli/collection.h"
#include "cli/probe.h"
#include "export/export.h"

#define VERB "collect-linux"
#define DEFAULT_PROFILES "dotnet-common,cpu-sampling"

/* Sets `*ret` to the format called `name`, or to NULL for NetTrace. */
static struct error *choose_format(const char *name, const struct report_kind **ret)
{
	*ret = strcasecmp(name, "perf") == 0   ? &perf_export :
	       strcasecmp(name, "script") == 0 ? &script_export :
						 NULL;
	if (*ret || strcasecmp(name, "nettrace") == 0)
		return NULL;
	return error_remedy(
		error_new("a recording can be written as nettrace, script or perf, not as '%s'",
			  name),
		"record a trace, and give it to 'dntrace convert'");
}

static struct error *run(const struct arguments *arguments)
{
	__attribute__((cleanup(record_config_deinit))) struct record_config config;
	struct collection_request request = { .arguments = arguments, .config = &config };

	record_config_init(&config);
	if (arguments_get(arguments, "probe"))
		return probe_run(arguments);
	TRY(make_record_config(arguments, VERB, DEFAULT_PROFILES, &config));
	TRY(choose_format(arguments_get(arguments, "format") ?: "nettrace", &request.format));
	return collection_run(&request);
}

static const struct option_spec options[] = {
	{ .help = "Whom to record (default: the whole machine)" },
	PROCESS_OPTIONS,
	CGROUP_OPTION,
	{ .name = "probe", .help = "Record nothing, and say what could be recorded" },
	{ .help = "What to record (default: --profile " DEFAULT_PROFILES ")" },
	PROVIDER_OPTIONS,
	{ .name = "perf-events",
	  .value = "LIST",
	  .help = "Tracepoints (ext4:*) and counters (page-faults)" },
	REQUEST_OPTIONS,
	METERS_OPTION,
	{ .help = "How" },
	SAMPLING_OPTIONS("1000"),
	OVERHEAD_OPTION("5%"),
	BPF_OPTION,
	{ .name = "no-stacks",
	  .value = "PROVIDERS",
	  .help = "Record these without stacks, which is far cheaper" },
	{ .name = "symbols",
	  .value = "DIR",
	  .help = "Also look here for PDBs and the debug files of native code" },
	{ .name = "inlined-frames",
	  .help = "With a command, give inlined methods frames of their own" },
	{ .name = "transport", .value = "KIND", .help = "auto (default), user-events or stream" },
	TRACEPOINTS_OPTION,
	{ .name = "format", .value = "FORMAT", .help = "nettrace (default), script or perf" },
	OUTPUT_OPTIONS,
	{ .name = "max-memory",
	  .value = "MB",
	  .help = "Stop once dntrace itself takes this much memory" },
	CHUNK_OPTIONS,
	STOPPING_OPTIONS,
	{ 0 },
};

const struct command collect_linux_command = {
	.name = VERB,
	.operands = "[-p PID | -n NAME | --cgroup PATH] [OPTION...] [-- COMMAND...]",
	.summary = "Record kernel and .NET events into a NetTrace file",
	.options = options,
	.epilogue = "Examples:\n"
		    "  dntrace collect-linux -p 4120 --duration 30s\n"
		    "  dntrace collect-linux -n MyApp --profile thread-time -o slow.nettrace\n"
		    "  dntrace collect-linux --cgroup shop.service --perf-events 'tcp:*'\n"
		    "  dntrace collect-linux -- dotnet run\n",
	.run = run,
};
