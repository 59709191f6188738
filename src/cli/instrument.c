#include <poll.h>

#include "base/proc.h"
#include "cli/destination.h"
#include "cli/recording.h"
#include "clr/slow_call.h"
#include "instrument/control.h"
#include "instrument/latency_report.h"
#include "instrument/precheck.h"
#include "record/recorder.h"

#define VERB "instrument"
#define POLL_INTERVAL_MS 10
#define ANSWER_TIME (60 * SECOND)
#define REVERT_TIME (10 * SECOND)
#define WAIT_REMEDY "check the name; for an assembly that loads later, or from memory, add --wait"

enum phase { PREPARING, ADDING_PROBES, COUNTING, REVERTING };

struct instrument {
	const struct arguments *arguments;
	struct probe_settings settings;
	method_pattern_list patterns;
	uint64_t duration; /* 0 for no limit */
	struct target_spec spec;
	struct target *target; /* NULL for a command */
	struct control control;
	int signal_fd, enter_fd;

	enum phase phase;
	uint64_t phase_start, counted_for;
	const char *stop_reason;
	struct error *failure;

	/* These are for the trace of slow calls. */
	struct record_config config;
	struct tables tables;
	struct destination destination;
};

static const char *first_unmatched(const struct instrument *s)
{
	vec_each(pattern, &s->patterns) {
		if (!pattern->has_matched)
			return s->settings.patterns[pattern - s->patterns.at];
	}
	return NULL;
}

static struct error *check_matches(const struct instrument *s)
{
	if (!first_unmatched(s) || arguments_get(s->arguments, "wait"))
		return NULL;
	return error_remedy(error_with(STATUS_ARGUMENT,
				       "process %d has loaded no method that matches '%s'",
				       s->target->pid, first_unmatched(s)),
			    WAIT_REMEDY);
}

static struct error *too_many(uint64_t matches)
{
	return error_remedy(error_with(STATUS_ARGUMENT, "%s match, and the limit is %s",
				       format_counted(matches, "method").text,
				       format_count(MAX_PROBED_METHODS).text),
			    "name an assembly or a type, as in 'Shop!Cart.*'");
}

static struct error *check_results(const struct instrument *s, const struct probe_results *results)
{
	if (results->failure)
		return error_with(STATUS_TRACING, "%s", results->failure);
	if (results->left_out)
		return too_many(MAX_PROBED_METHODS + results->left_out);
	TRY(check_matches(s));
	if (results->probed || !results->refused || first_unmatched(s))
		return NULL;
	return error_with(STATUS_TRACING, "%s%s is refused, because %s",
			  results->refused > 1 ? "no method that matches can have probes; " : "",
			  results->methods.at[0].name, results->methods.at[0].refusal);
}

static void enter_phase(struct instrument *s, enum phase phase)
{
	s->phase = phase;
	s->phase_start = clock_now();
}

static void stop(struct instrument *s, const char *reason)
{
	s->stop_reason = reason;
	s->counted_for = s->phase == COUNTING ? clock_now() - s->phase_start : 0;
	control_request_revert(&s->control);
	enter_phase(s, REVERTING);
}

static void on_probes_added(struct instrument *s)
{
	struct probe_results results;

	probe_results_read(s->control.memory, s->control.fd, &s->patterns, &results);
	s->failure = check_results(s, &results);
	enter_phase(s, COUNTING);
	if (s->failure)
		stop(s, "the probes could not be added");
	else
		say("Timing %s in process %d (%s). Press %sCtrl+C to stop.",
		    format_counted(results.probed, "method").text, s->target->pid, s->target->name,
		    s->enter_fd >= 0 ? "Enter or " : "");
	probe_results_deinit(&results);
}

static bool has_ended(const struct instrument *s)
{
	return s->target ? target_has_ended(s->target) : proc_has_ended(s->spec.launch.pid);
}

static const char *reason_to_stop(struct instrument *s)
{
	struct signalfd_siginfo signal;
	char line[256];

	if (has_ended(s))
		return s->target ? "the process ended" : "the command ended";
	if (read(s->signal_fd, &signal, sizeof(signal)) > 0)
		return handle_signal(&s->spec, &signal);
	if (poll(&(struct pollfd){ s->enter_fd, POLLIN, 0 }, 1, 0) > 0)
		return read(s->enter_fd, line, sizeof(line)) > 0 ? "Enter was pressed" :
								   "the terminal closed";
	return s->phase == COUNTING && s->duration && clock_now() - s->phase_start >= s->duration ?
		       DURATION_PASSED :
		       NULL;
}

/* This never waits, as it runs on the recorder's thread. It returns a reason once the probes are
 * gone. */
static const char *advance(void *context, uint64_t elapsed)
{
	struct instrument *s = context;
	bool is_answered = control_is_answered(&s->control);
	uint64_t waited = clock_now() - s->phase_start;

	if (s->phase == REVERTING)
		return is_answered || has_ended(s) || waited > REVERT_TIME ||
				       !s->control.memory->processes ?
			       s->stop_reason :
			       NULL;

	const char *reason = reason_to_stop(s);

	if (reason) {
		stop(s, reason);
	} else if (s->phase == ADDING_PROBES && is_answered) {
		on_probes_added(s);
	} else if (s->phase == ADDING_PROBES && waited > ANSWER_TIME) {
		s->failure = error_with(STATUS_TRACING, "process %d has not added the probes in %s",
					s->target->pid, format_time(ANSWER_TIME).text);
		stop(s, "the process does not answer");
	}
	return NULL;
}

static void start(void *context)
{
	struct instrument *s = context;

	control_request_probes(&s->control);
	enter_phase(s, s->target ? ADDING_PROBES : COUNTING);
}

static void run_until_reverted(struct instrument *s)
{
	while (!advance(s, 0))
		poll(NULL, 0, POLL_INTERVAL_MS);
}

/* The probes start after the recording and end before it, so that it has every slow call. */
static struct error *record(struct instrument *s)
{
	const char *output = arguments_get(s->arguments, "output");
	auto_free char *path =
		output ? xstrdup(output) :
			 destination_default_path(s->target ? s->target->name :
							      text_basename(s->spec.launch.program),
						  "nettrace");

	s->destination.has_default_name = !output;
	TRY(destination_open(&s->destination, path, true, s->signal_fd, &s->tables));
	TRY(destination_finish(&s->destination,
			       recorder_run(&(struct recorder_params){
				       .config = &s->config,
				       .spec = &s->spec,
				       .symbol_directories = &(directory_list){ 0 },
				       .tables = &s->tables,
				       .sink = s->destination.sink,
				       .stop_fds = { -1, -1 },
				       .notice = print_notice,
				       .started = start,
				       .check = advance,
				       .abandon = exit_with_error,
				       .context = s })));
	if (s->phase != REVERTING)
		stop(s, has_ended(s) ? reason_to_stop(s) : "the recording ended");
	return NULL;
}

static struct error *count(struct instrument *s)
{
	if (s->settings.slower_than) {
		TRY(record(s));
	} else {
		s->spec.launch.runs_freely = true;
		TRY(s->target ? NULL : launch_release(&s->spec.launch));
		start(s);
	}
	run_until_reverted(s);

	struct error *failure = s->failure;

	s->failure = NULL;
	return failure;
}

static void print_notes(const struct instrument *s, const struct probe_results *results)
{
	if (s->target && !control_is_answered(&s->control) && !has_ended(s))
		warn("Process %d does not answer. It will revert its methods when it runs again.",
		     s->target->pid);
	vec_each(pattern, &s->patterns) {
		if (!pattern->has_matched)
			warn("No method that was loaded matches '%s'.",
			     s->settings.patterns[pattern - s->patterns.at]);
	}
	if (results->left_out)
		warn("%s had no probes, because the limit is %s.",
		     format_counted(results->left_out, "further method").text,
		     format_count(MAX_PROBED_METHODS).text);
	if (results->missed_inliners)
		warn("Counts may be too low: the runtime cannot recompile %s into which a method "
		     "is inlined, as in generated code.",
		     format_counted(results->missed_inliners, "caller").text);
	if (s->target && results->probed)
		say("A loop that was already running%s keeps its old code. If it has inlined a "
		    "method, those calls are not counted.",
		    results->called ? "" : " may be why there are no calls: it");
	if (!s->settings.slower_than)
		return;
	if (results->unreported_slow_calls)
		warn("%s not recorded, because the limit is %s a second. Raise --slower-than.",
		     format_counted(results->unreported_slow_calls, "slow call").text,
		     format_count(MAX_SLOW_CALLS_PER_SECOND).text);
	destination_print_result(&s->destination);
	say("%s took %s or more. 'dntrace report %s slow-calls' says why.",
	    format_counted(results->slow_calls, "call").text,
	    format_time(s->settings.slower_than).text, s->destination.name);
}

static bool wants_json(const struct instrument *s)
{
	return arguments_get(s->arguments, "json") ||
	       (!s->settings.slower_than &&
		text_ends(arguments_get(s->arguments, "output") ?: "", ".json"));
}

static struct error *report(struct instrument *s, FILE *out)
{
	__attribute__((cleanup(probe_results_deinit))) struct probe_results results;

	probe_results_read(s->control.memory, s->control.fd, &s->patterns, &results);
	if (!results.processes && !s->target)
		return error_with(STATUS_TRACING,
				  "no runtime has loaded the probes: the command does not run .NET "
				  "8 or later, is Native AOT, has changed its user, or has "
				  "diagnostics turned off");
	say("Stopped after %s: %s.", format_time(s->counted_for).text, s->stop_reason);
	if (wants_json(s))
		latency_report_print_json(out, &results, s->counted_for);
	else if (results.methods.len)
		latency_report_print(out, &results, arguments_get(s->arguments, "verbose"));
	fflush(out);
	print_notes(s, &results);
	if (results.failure)
		return error_with(STATUS_TRACING, "the counts are incomplete, because %s",
				  results.failure);
	return results.probed ? NULL : error_with(STATUS_ARGUMENT, "no method was timed");
}

static struct error *open_process(struct instrument *s)
{
	pid_t pid = 0;

	TRY(choose_process(s->arguments, &pid));
	TRY(target_spec_add_process(&s->spec, pid));
	s->spec.without_kernel = !s->settings.slower_than;
	TRY(connect_target(&s->spec, -1));
	s->target = target_spec_sole_target(&s->spec);
	if (!s->target->has_runtime)
		return error_with(STATUS_TRACING, "process %d %s", pid, s->target->why_no_runtime);
	if (s->target->runtime.major < OLDEST_PROBED_RUNTIME)
		return error_with(STATUS_PLATFORM,
				  "process %d runs .NET %s, and probes need .NET %d or later", pid,
				  s->target->runtime.version, OLDEST_PROBED_RUNTIME);

	struct precheck precheck = precheck_patterns(&s->target->runtime, &s->patterns);

	if (precheck.matches > MAX_PROBED_METHODS)
		return too_many(precheck.matches);
	/* A library that is there already also sees the assemblies that were loaded from memory. */
	if (precheck.is_complete && !control_is_present(pid))
		TRY(check_matches(s));
	vec_each(pattern, &s->patterns)
		pattern->has_matched = false;

	struct error *err = control_open(&s->control, &s->target->runtime, &s->settings);

	if (err)
		return error_wrap(err, "cannot instrument process %d", pid);
	if (s->control.has_attached)
		say("Loaded dntrace's profiler library, which stays in the process until that "
		    "ends.");
	s->enter_fd = tcgetpgrp(STDIN_FILENO) == getpgrp() ? STDIN_FILENO : -1;
	return NULL;
}

static struct error *open_command(struct instrument *s, bool takes_stdout)
{
	if (names_a_process(s->arguments))
		return error_with(STATUS_ARGUMENT, "a process and a command cannot be combined");
	if (!*s->arguments->command)
		return error_new("no command follows --");
	TRY(control_open_for_command(&s->control, &s->settings));
	s->spec.kind = TARGET_COMMAND;
	return launch_prepare(&s->spec.launch, s->arguments->command, takes_stdout);
}

static struct error *parse(struct instrument *s)
{
	const struct arguments *arguments = s->arguments;
	const char *duration = arguments_get(arguments, "duration"),
		   *slower_than = arguments_get(arguments, "slower-than"),
		   *output = arguments_get(arguments, "output") ?: "";
	struct probe_settings *settings = &s->settings;

	*settings = (struct probe_settings){ .patterns = arguments->operands.at,
					     .pattern_count = arguments->operands.len };
	for (char **word = arguments->command; word && *word; word++)
		settings->pattern_count--;
	if (!settings->pattern_count)
		return error_remedy(error_new("no method was given"),
				    "name one, as in 'dntrace instrument -p PID Cart.Total'");
	TRY(probe_settings_check(settings));
	for (size_t i = 0; i < settings->pattern_count; i++)
		method_patterns_add(&s->patterns, settings->patterns[i]);
	TRY(duration ? duration_parse(duration, &s->duration) : NULL);
	if (!slower_than)
		return text_ends(output, ".nettrace") ?
			       error_remedy(error_new("a trace holds only the slow calls"),
					    "say which those are, as with --slower-than 50ms") :
			       NULL;
	TRY(duration_parse(slower_than, &settings->slower_than));
	settings->slower_than = MAX(settings->slower_than, 1);
	if (output_is_standard(output))
		return error_new("the results go to standard output, so the trace needs a file");

	struct option_group group = { .config = &s->config };

	TRY(record_config_set(&group, "providers", SLOW_CALL_PROVIDER));
	return make_record_config(arguments, "collect-linux", "requests", &s->config);
}

static struct error *instrument(struct instrument *s)
{
	struct output output;

	TRY(parse(s));

	const char *path = s->settings.slower_than ? NULL : arguments_get(s->arguments, "output");

	TRY(job_open_output(&output, path, false, (const char *[]){ NULL }));

	struct error *err =
		s->arguments->command ?
			open_command(s, wants_json(s) && (!path || output_is_standard(path))) :
			open_process(s);

	s->signal_fd = catch_signals();
	err = err ?: count(s) ?: report(s, output_stream(&output));
	return finish_command(&s->spec, s->signal_fd, error_first(err, output_close(&output)));
}

static struct error *run(const struct arguments *arguments)
{
	struct instrument s = { .arguments = arguments,
				.control = { .fd = -1, .library_fd = -1 },
				.signal_fd = -1,
				.enter_fd = -1 };

	record_config_init(&s.config);
	tables_init(&s.tables);

	struct error *err = instrument(&s);

	control_close(&s.control);
	error_free(s.failure);
	close_if_open(&s.signal_fd);
	target_spec_deinit(&s.spec);
	destination_deinit(&s.destination);
	tables_deinit(&s.tables);
	record_config_deinit(&s.config);
	method_patterns_deinit(&s.patterns);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "The process, unless there is a command" },
	PROCESS_OPTIONS,
	{ .help = "What to measure" },
	{ .name = "duration", .value = "TIME", .help = "Stop after this long: 30s, 5m, hh:mm:ss" },
	{ .name = "wait", .help = "Accept names that match no loaded method yet" },
	{ .name = "slower-than",
	  .value = "TIME",
	  .help = "Record a trace too, with each call that takes this long" },
	{ .name = "profile",
	  .value = "LIST",
	  .help = "What else that trace holds (default: requests)" },
	{ .name = "transport", .value = "KIND", .help = "auto (default), user-events or stream" },
	{ .help = "Output" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  .help = "The trace, with --slower-than; otherwise the results" },
	{ .name = "json", .help = "Print JSON" },
	{ .name = "verbose",
	  .letter = 'v',
	  .help = "List every method, and print every histogram" },
	{ 0 },
};

const struct command instrument_command = {
	.name = VERB,
	.operands = "[-p PID | -n NAME] [OPTION...] METHOD... [-- COMMAND...]",
	.summary = "Count and time every call of some methods, by adding probes to them",
	.options = options,
	.epilogue = "This verb changes the process. The probes go when dntrace ends, but its "
		    "profiler library\n"
		    "stays loaded, and no other profiler can attach after it.\n"
		    "\n"
		    "Examples:\n"
		    "  dntrace instrument -p 4120 Cart.Total --duration 30s\n"
		    "  dntrace instrument -n Shop 'Shop.Pricing.*' 'Npgsql!*.Execute*'\n"
		    "  dntrace instrument -n Shop Cart.Total --slower-than 50ms -o slow.nettrace\n"
		    "  dntrace instrument 'MyApp!*' -- dotnet MyApp.dll\n",
	.run = run,
};
