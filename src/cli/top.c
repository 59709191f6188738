#include "cli/top.h"

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/job.h"
#include "cli/recording.h"

static struct error *run(const struct arguments *arguments)
{
	const char *interval = arguments_get(arguments, "interval"),
		   *duration = arguments_get(arguments, "duration");
	struct top_options options = { .arguments = arguments,
				       .interval = SECOND,
				       .form = arguments_get(arguments, "json") ? TOP_JSON :
					       arguments_get(arguments, "batch") ||
							       !screen_is_available() ?
										  TOP_TABLES :
										  TOP_SCREEN };
	pid_t pid = 0;

	TRY(arguments_allow(arguments, 0));
	if (interval)
		TRY(duration_parse(interval, &options.interval));
	if (options.interval < SECOND / 2 || options.interval > 60 * SECOND)
		return error_with(STATUS_ARGUMENT, "the interval has to be from 500ms to 1m");
	if (duration)
		TRY(duration_parse(duration, &options.duration));
	if (names_a_process(arguments))
		TRY(choose_process(arguments, &pid));
	if (options.form == TOP_SCREEN)
		screen_prepare();
	auto_close int signal_fd = catch_signals();

	options.signal_fd = signal_fd;
	if (!pid)
		TRY(top_list(&options, &pid));
	return pid ? top_watch(&options, pid) : NULL;
}

static const struct option_spec options[] = {
	{ .help = "The process (default: list them all)" },
	PROCESS_OPTIONS,
	{ .help = "Options" },
	{ .name = "interval",
	  .value = "TIME",
	  .help = "The time that each screen covers (default: 1s)" },
	{ .name = "duration", .value = "TIME", .help = "Stop after this long" },
	{ .name = "batch", .help = "Print a table each interval, as without a terminal" },
	{ .name = "json", .help = "Print a line of JSON each interval" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  .help = "The name for the traces that 's' or SIGUSR1 saves" },
	SYMBOLS_OPTION,
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.operands = "[-p PID | -n NAME] [OPTION...]",
	.summary = "Watch .NET processes live",
	.options = options,
	.epilogue = "Keys:\n"
		    "  Up, Down, Enter  Choose a process from the list\n"
		    "  s                Save the last 30 seconds as a trace\n"
		    "  q                Quit\n",
	.run = run,
};
