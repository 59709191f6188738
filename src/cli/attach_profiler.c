#include <errno.h>

#include "cli/recording.h"
#include "diagnostics/profiler.h"

#define DEFAULT_TIMEOUT (30 * SECOND)

static struct error *attach(const struct profiler *profiler, struct target *target)
{

	struct error *err = profiler_attach(profiler, &target->runtime);
	if (err)
		return error_wrap(err, "cannot attach to process %d", target->pid);
	say("Attached %s to process %d (%s).", profiler->library, target->pid, target->name);
	return NULL;
}

static struct error *exec_with_profiler(const struct profiler *profiler,
					const struct arguments *arguments)
{
	if (names_a_process(arguments))
		return error_with(STATUS_ARGUMENT, "a process and a command cannot be combined");
	TRY(profiler_set_environment(profiler));
	execvp(*arguments->command, arguments->command);
	return error_status(error_errno(errno, "cannot run %s", *arguments->command),
			    STATUS_ARGUMENT);
}

static struct error *run(const struct arguments *arguments)
{
	const char *clsid = arguments_get(arguments, "clsid"),
		   *timeout = arguments_get(arguments, "timeout");
	struct profiler profiler = { .data = arguments_get(arguments, "data"),
				     .timeout = DEFAULT_TIMEOUT };
	size_t words = 0;
	struct target target;

	while (arguments->command && arguments->command[words])
		words++;
	if (!clsid || arguments->operands.len != words + 1)
		return error_remedy(error_new("this needs --clsid and one library"),
				    "see 'dntrace attach-profiler --help'");
	profiler.library = arguments->operands.at[0];
	TRY(clsid_parse(clsid, profiler.clsid));
	if (timeout)
		TRY(duration_parse(timeout, &profiler.timeout));
	if (words)
		return exec_with_profiler(&profiler, arguments);

	struct error *err = open_runtime(arguments, &target) ?: attach(&profiler, &target);
	target_close(&target);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "The process, unless there is a command" },
	PROCESS_OPTIONS,
	{ .help = "The profiler" },
	{ .name = "clsid", .value = "GUID", .help = "Its class id" },
	{ .name = "data", .value = "TEXT", .help = "Passed to it as it starts" },
	{ .name = "timeout",
	  .value = "TIME",
	  .help = "How long an attach may take (default: 30s)" },
	{ 0 },
};

const struct command attach_profiler_command = {
	.name = "attach-profiler",
	.operands = "[-p PID | -n NAME] --clsid GUID [OPTION...] LIBRARY [-- COMMAND...]",
	.summary = "Load an ICorProfiler profiler into a process, or start a command with it",
	.options = options,
	.epilogue = "Example:\n  dntrace attach-profiler -p 4120 --clsid "
		    "6d6e7472-6163-4065-8078-616d706c6521 \\\n"
		    "      --data log=/tmp/events.log build/libexample-profiler.so\n",
	.run = run,
};
