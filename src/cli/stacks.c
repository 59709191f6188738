#include "base/clock.h"
#include "cli/cli.h"
#include "cli/job.h"
#include "cli/recording.h"
#include "record/recorder.h"

#define VERB "stacks"
/* A thread that is not blocked shows its stack in a CPU sample or a switch within this time. */
#define WATCH_TIME (150 * MILLISECOND)

struct stacks {
	struct record_config config;
	struct target_spec spec;
	struct job_request request;
	struct job job;
	struct tables tables;
	int signal_fd;
};

static const char *on_check(void *context, uint64_t elapsed)
{
	struct stacks *s = context;
	struct signalfd_siginfo signal;

	return read(s->signal_fd, &signal, sizeof(signal)) > 0 ? handle_signal(&s->spec, &signal) :
								 NULL;
}

static struct error *watch(struct stacks *s, const struct arguments *arguments,
			   struct output *output)
{
	pid_t pid = 0;

	TRY(arguments_allow(arguments, 0));
	TRY(job_parse(arguments, &s->request));
	TRY(make_record_config(arguments, "collect-linux", "thread-time", &s->config));
	s->config.transport = TRANSPORT_STREAM;
	TRY(choose_process(arguments, &pid));
	TRY(target_spec_add_process(&s->spec, pid));
	s->signal_fd = catch_signals();
	TRY(connect_target(&s->spec, s->signal_fd));
	job_init(&s->job, &s->request, &s->tables, output);
	TRY(recorder_run(
		&(struct recorder_params){ .config = &s->config,
					   .spec = &s->spec,
					   .symbol_directories = &s->request.symbol_directories,
					   .duration = WATCH_TIME,
					   .takes_snapshot = true,
					   .tables = &s->tables,
					   .sink = &s->job.analysis.sink,
					   .stop_fds = { s->signal_fd, -1 },
					   .notice = print_notice,
					   .check = on_check,
					   .abandon = exit_with_error,
					   .context = s }));
	TRY(job_finish(&s->job));
	if (!arguments_get(arguments, "json")) {
		s->request.kind->print(&s->job.report);
		return NULL;
	}
	s->request.kind->print_json(&s->job.report);
	fputc('\n', s->job.report.out);
	return NULL;
}

static struct error *run(const struct arguments *arguments)
{
	struct stacks s = { .request = { .kind = &thread_stacks_report,
					 .options.verbose = arguments_get(arguments, "verbose") },
			    .signal_fd = -1 };
	struct output output;

	TRY(job_open_output(&output, NULL, false, (const char *[]){ NULL }));
	record_config_init(&s.config);
	tables_init(&s.tables);
	struct error *err = watch(&s, arguments, &output);
	job_deinit(&s.job);
	job_request_deinit(&s.request);
	target_spec_deinit(&s.spec);
	close_if_open(&s.signal_fd);
	tables_deinit(&s.tables);
	record_config_deinit(&s.config);
	return error_first(err, output_close(&output));
}

static const struct option_spec options[] = {
	{ .help = "The process" },
	PROCESS_OPTIONS,
	{ .help = "Output" },
	{ .name = "verbose", .letter = 'v', .help = "Shorten no name, path or list" },
	{ .name = "json", .help = "Print JSON" },
	SYMBOLS_OPTION,
	{ .name = "raw-frames",
	  .help = "Show the runtime's nameless frames instead of what they do" },
	{ 0 },
};

const struct command stacks_command = {
	.name = VERB,
	.operands = "(-p PID | -n NAME) [OPTION...]",
	.summary = "Print every thread's stack now, and what it waits for",
	.options = options,
	.run = run,
};
