#include "cli/collection.h"
#include "diagnostics/session.h"

#define VERB "collect"
#define DEFAULT_PROFILES "dotnet-common,dotnet-sampled-thread-time"
#define MAX_BUFFER_MB 65536

static struct error *choose_conversion(const struct arguments *arguments, const char **ret)
{
	const char *name = arguments_get(arguments, "format") ?: "nettrace",
		   *output = arguments_get(arguments, "output");

	if (strcasecmp(name, "nettrace") == 0)
		return NULL;
	if (strcasecmp(name, "speedscope") != 0 && strcasecmp(name, "chromium") != 0)
		return error_remedy(
			error_new("the format is nettrace, speedscope or chromium, not '%s'", name),
			"'dntrace convert' has more");
	*ret = name;
	return output && output_is_standard(output) ?
		       error_new("--format %s needs a file, as it converts the trace afterwards",
				 name) :
		       NULL;
}

static struct error *tune_config(const struct arguments *arguments, struct record_config *config)
{
	const char *mode = arguments_get(arguments, "buffering-mode") ?: "drop";
	uint64_t megabytes = DEFAULT_BUFFER_MB;

	config->blocks = strcasecmp(mode, "block") == 0 || strcmp(mode, "1") == 0;
	if (!config->blocks && strcasecmp(mode, "drop") != 0 && strcmp(mode, "0") != 0)
		return error_new("the buffering mode is Drop or Block, not '%s'", mode);
	if (config->blocks)
		warn("With --buffering-mode Block, the process's threads wait whenever its buffer "
		     "is full.");
	if (arguments_get(arguments, "dsrouter"))
		return error_remedy(
			error_with(STATUS_ARGUMENT, "dntrace does not start dotnet-dsrouter"),
			"run 'dotnet-dsrouter %s --ipc-server PATH', and give --diagnostic-port "
			"PATH,connect",
			arguments_get(arguments, "dsrouter"));
	TRY(arguments_number(arguments, "buffersize", MAX_BUFFER_MB, &megabytes));
	if (!megabytes)
		return error_with(STATUS_ARGUMENT, "--buffersize has to be at least 1");
	vec_each(request, &config->requests) {
		if (request->perf_event)
			return error_remedy(error_with(STATUS_ARGUMENT,
						       "profile %s has kernel events",
						       request->enabled_by),
					    "record it with 'dntrace collect-linux'");
	}
	config->buffer_mb = megabytes;
	config->transport = TRANSPORT_STREAM;
	config->no_rundown = arguments_is_false(arguments, "rundown");
	config->resumes = !arguments_is_false(arguments, "resume-runtime");
	return NULL;
}

static struct error *run(const struct arguments *arguments)
{
	__attribute__((cleanup(record_config_deinit))) struct record_config config;
	struct collection_request request = { .arguments = arguments,
					      .config = &config,
					      .without_kernel = true };

	record_config_init(&config);
	TRY(make_record_config(arguments, VERB, DEFAULT_PROFILES, &config));
	TRY(tune_config(arguments, &config));
	TRY(choose_conversion(arguments, &request.converted_to));
	if (arguments_get(arguments, "show-child-io") && !arguments->command)
		return error_with(STATUS_ARGUMENT, "--show-child-io goes with a command to run");
	return collection_run(&request);
}

static const struct option_spec options[] = {
	{ .help = "Whom to record" },
	PROCESS_OPTIONS,
	{ .name = "diagnostic-port",
	  .value = "PATH",
	  .help = "Listen here for a runtime, or connect to one with PATH,connect" },
	{ .name = "dport", .value = "PATH", .help = "Short for --diagnostic-port" },
	{ .name = "dsrouter",
	  .value = "PLATFORM",
	  .help = "Say how to reach a mobile app through dotnet-dsrouter" },
	{ .help = "What to record (default: --profile " DEFAULT_PROFILES ")" },
	PROVIDER_OPTIONS,
	REQUEST_OPTIONS,
	METERS_OPTION,
	{ .help = "How" },
	OVERHEAD_OPTION("5%"),
	{ .name = "buffersize",
	  .value = "MB",
	  .help = "How much the runtime may buffer (default: 256)" },
	{ .name = "buffering-mode",
	  .value = "MODE",
	  .help = "Drop (default), or Block to lose nothing (.NET 11)" },
	{ .name = "no-stacks",
	  .value = "PROVIDERS",
	  .help = "Record these without stacks, which is far cheaper" },
	{ .name = "rundown", .help = "With false, leave methods compiled earlier unnamed" },
	{ .name = "resume-runtime",
	  .help = "With false, leave a runtime that waits at its start waiting" },
	{ .name = "show-child-io",
	  .help = "Does nothing: a command always keeps its input and output" },
	{ .name = "format",
	  .value = "FORMAT",
	  .help = "Also write speedscope or chromium, afterwards" },
	OUTPUT_OPTIONS,
	STOPPING_OPTIONS,
	{ 0 },
};

const struct command collect_command = {
	.name = VERB,
	.operands = "(-p PID | -n NAME | --diagnostic-port PATH) [OPTION...] [-- COMMAND...]",
	.summary = "Record with the runtime's own sampler, where perf events are forbidden",
	.options = options,
	.epilogue = "Examples:\n"
		    "  dntrace collect -p 1 --duration 30s --format speedscope\n"
		    "  dntrace collect --profile gc-verbose -- dotnet MyApp.dll\n",
	.run = run,
};
