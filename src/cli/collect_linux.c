#include <ctype.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/job.h"
#include "cli/recording.h"
#include "export/export.h"
#include "nettrace/writer.h"

#include "record/recorder.h"
#include "report/overview.h"

#define VERB "collect-linux"
#define DEFAULT_PROFILES "dotnet-common,cpu-sampling"
#define STATUS_INTERVAL (200 * MILLISECOND)

struct collection {
	struct sink sink;    /* in front of the writer, to count what passes */
	struct sink *writer; /* of NetTrace, or the job's */
	struct job job;
	struct output output;
	struct inventory inventory;
	atomic_uint_least64_t events, lost, size;
	int signal_fd, enter_fd;
	uint64_t status_at;
};

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct collection *c = container_of(sink, struct collection, sink);
	return c->writer->begin(c->writer, info);
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct collection *c = container_of(sink, struct collection, sink);

	inventory_add(&c->inventory, record);
	return c->writer->record(c->writer, record);
}

static struct error *on_flush(struct sink *sink)
{
	struct collection *c = container_of(sink, struct collection, sink);

	TRY(c->writer->flush(c->writer));
	c->events = c->inventory.event_total;
	c->lost = c->inventory.lost_total;
	c->size = c->output.size;
	return NULL;
}

static void describe(const char *name, const char *value)
{
	say("%-12s %s", name, value);
}

static void on_notice(const char *text)
{
	warn("%s", text);
}

static void on_started(void *context)
{
	const struct collection *c = context;
	say("Recording to %s. Press %sCtrl+C to stop.", c->output.path,
	    c->enter_fd >= 0 ? "Enter or " : "");
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) > 0;
}

static const char *on_check(void *context, uint64_t elapsed)
{
	struct collection *c = context;
	struct signalfd_siginfo signal;
	char line[256];
	uint64_t seconds = elapsed / SECOND;

	/* With the data on its way to the same terminal, the line would be in its way. */
	if (elapsed >= c->status_at + STATUS_INTERVAL && c->output.regular) {
		c->status_at = elapsed;
		show_status("[%02lu:%02lu:%02lu:%02lu]  %s events, %s, %s lost", seconds / 86400,
			    seconds / 3600 % 24, seconds / 60 % 60, seconds % 60,
			    format_count(c->events).text, format_size(c->size).text,
			    format_count(c->lost).text);
	}
	if (read(c->signal_fd, &signal, sizeof(signal)) > 0)
		return signal.ssi_signo == SIGINT ? "interrupted" : "stopped by a signal";
	if (c->enter_fd >= 0 && is_readable(c->enter_fd))
		return read(c->enter_fd, line, sizeof(line)) > 0 ? "Enter was pressed" :
								   "the terminal closed";
	return NULL;
}

static char *default_output(const struct target *target, const struct report_kind *format)
{
	char stamp[32];
	struct tm local;

	localtime_r(&(time_t){ time(NULL) }, &local);
	strftime(stamp, sizeof(stamp), "%Y%m%d_%H%M%S", &local);
	/* The process chooses its name, so keep only what is harmless in ours. */
	char *path = xasprintf("%s_%s.%s", target->name, stamp,
			       !format		      ? "nettrace" :
			       format == &perf_export ? "perf.data" :
							"script");
	for (char *at = path; *at; at++) {
		if (!isalnum((unsigned char)*at) && (at == path || !strchr(".-", *at)))
			*at = '_';
	}
	return path;
}

static void print_plan(const struct plan *plan, const struct target *target)
{
	const struct runtime *runtime = &target->runtime;
	auto_free char *process =
		target->has_runtime ?
			xasprintf("%d (%s), %s%s.NET %s", target->pid, target->name,
				  runtime->entry_assembly, *runtime->entry_assembly ? " on " : "",
				  runtime->version) :
			xasprintf("%d (%s)", target->pid, target->name);

	if (target->has_runtime && plan->providers.len)
		say("%-40s%-20s%-20s%s", "Provider Name", "Keywords", "Level", "Enabled By");
	vec_each(wish, &plan->wishes) {
		const struct provider_spec *provider = &wish->provider;
		auto_free char *level =
			xasprintf("%s(%u)", level_name(provider->level), provider->level);
		if (!wish->perf_event && target->has_runtime)
			say("%-39s 0x%016lX  %-20s%s", provider->name, provider->keywords, level,
			    wish->enabled_by);
	}
	bool headed = false;
	vec_each(wish, &plan->wishes) {
		if (wish->perf_event && !headed)
			say("%-80s%s", "Linux Perf Events", "Enabled By");
		headed |= wish->perf_event != NULL;
		if (wish->perf_event)
			say("%-79s %s", wish->perf_event, wish->enabled_by);
	}
	say("%s", "");
	describe("Process", process);
}

static void print_summary(const struct collection *c, const char *path)
{
	const struct inventory *inventory = &c->inventory;

	say("Stopped after %s: %s.", format_time(inventory->last_time - inventory->first_time).text,
	    inventory->end_reason);
	fputc('\n', stderr);
	overview_print(stderr, inventory, false);
	fputc('\n', stderr);
	if (c->job.report.remark)
		say("%s", c->job.report.remark);
	if (strcmp(path, "-") != 0)
		say("Wrote %s (%s).%s%s", path, format_size(c->output.size).text,
		    c->job.kind ? "" : " To read it: dntrace report ", c->job.kind ? "" : path);
}

/* NULL stands for NetTrace. */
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

static struct error *collect(struct recorder_config *config, const char *path,
			     const struct report_kind *format)
{
	const struct job_request request = { format, .options.live = true };
	struct collection c = { .sink = { on_begin, on_record, on_flush } };
	struct tables tables;

	TRY(output_open(&c.output, path, format != &script_export));
	print_plan(config->plan, config->target);
	tables_init(&tables);
	if (format)
		job_init(&c.job, &request, &tables, &c.output);
	c.writer = format ? &c.job.analysis.sink : nettrace_writer_new(&c.output, false);
	c.signal_fd = catch_signals();
	/* Reading a terminal from the background would stop us. */
	c.enter_fd = tcgetpgrp(STDIN_FILENO) == getpgrp() ? STDIN_FILENO : -1;
	config->tables = &tables;
	config->sink = &c.sink;
	config->stop_fds[0] = c.signal_fd;
	config->stop_fds[1] = c.enter_fd;
	config->context = &c;
	struct error *err = recorder_run(config);
	err = err ?: format ? job_finish(&c.job) : nettrace_writer_finish(c.writer);
	if (err && c.output.size && c.output.regular)
		warn("%s holds the first %s of the recording.", path,
		     format_size(c.output.size).text);
	err = error_first(err, output_close(&c.output));
	if (!err)
		print_summary(&c, path);
	close_if_open(&c.signal_fd);
	if (format)
		job_deinit(&c.job);
	else
		nettrace_writer_free(c.writer);
	inventory_deinit(&c.inventory);
	tables_deinit(&tables);
	return err;
}

static struct error *run(const struct arguments *arguments)
{
	__attribute__((cleanup(plan_deinit))) struct plan plan;
	auto_vec directory_list directories = { 0 };
	struct target target;
	struct recorder_config config = { &plan,
					  &target,
					  &directories,
					  .describe = describe,
					  .notice = on_notice,
					  .started = on_started,
					  .check = on_check };
	const char *duration = arguments_get(arguments, "duration"),
		   *output = arguments_get(arguments, "output");
	const struct report_kind *format = NULL;
	pid_t pid = 0;

	plan_init(&plan);
	TRY(arguments_allow(arguments, 0));
	if (duration)
		TRY(duration_parse(duration, &config.duration));
	TRY(make_plan(arguments, VERB, DEFAULT_PROFILES, &plan));
	TRY(choose_format(arguments_get(arguments, "format") ?: "nettrace", &format));
	TRY(symbol_directories(arguments, &directories));
	TRY(choose_process(arguments, &pid));
	struct error *err = target_open(pid, &target);
	if (!err) {
		auto_free char *path = output ? xstrdup(output) : default_output(&target, format);
		err = collect(&config, path, format);
	}
	target_close(&target);
	return err;
}

static const struct option_spec options[] = {
	PROCESS_OPTIONS,
	{ .help = "What to record (default: --profile " DEFAULT_PROFILES ")" },
	PROVIDER_OPTIONS,
	{ "perf-events", 0, "LIST", "Tracepoints (ext4:*) and counters (page-faults)" },
	{ .help = "How" },
	{ "frequency", 0, "HZ", "CPU samples a second (default: 1000)" },
	{ "stack-size", 0, "BYTES", "How much stack to copy for unwinding (default: 32768)" },
	{ "no-stacks", 0, "PROVIDERS", "Record these without stacks, which is far cheaper" },
	{ "symbols", 0, "DIR", "Also look here for the debug files of native code" },
	{ "transport", 0, "KIND", "auto (default), user-events or stream" },
	TRACEPOINTS_OPTION,
	{ "format", 0, "FORMAT", "nettrace (default), script or perf" },
	{ "duration", 0, "TIME", "Stop after this long: 30s, 5m, hh:mm:ss" },
	{ "output", 'o', "FILE", "The trace (default: NAME_DATE_TIME.nettrace; - is stdout)" },
	{ 0 },
};

const struct command collect_linux_command = {
	.name = VERB,
	.operands = "(-p PID | -n NAME) [OPTION...]",
	.summary = "Record a process's kernel and .NET events into a NetTrace file",
	.options = options,
	.epilogue = "Examples:\n"
		    "  dntrace collect-linux -p 4120 --duration 30s\n"
		    "  dntrace collect-linux -n MyApp --profile thread-time -o slow.nettrace\n"
		    "  dntrace collect-linux -p 4120 --providers MyCompany-Orders --perf-events "
		    "'tcp:*'\n",
	.run = run,
};
