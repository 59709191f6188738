#include <ctype.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "nettrace/writer.h"
#include "record/profiles.h"
#include "record/recorder.h"
#include "report/overview.h"

#define VERB "collect-linux"
#define DEFAULT_PROFILES "dotnet-common,cpu-sampling"
#define STATUS_INTERVAL (200 * MILLISECOND)

struct collection {
	struct sink sink; /* in front of the writer, to count what passes */
	struct sink *writer;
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

	if (elapsed >= c->status_at + STATUS_INTERVAL) {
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

/* They stay blocked to the end, so that a second signal cannot cut the file short. */
static int catch_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 &&
	    hangup.sa_handler != SIG_IGN) /* as under nohup */
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool is_plan_option(const char *name)
{
	static const char *const others[] = { "process-id", "name",    "output",
					      "duration",   "symbols", "profile" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (strcmp(name, others[i]) == 0)
			return false;
	}
	return true;
}

/* Profiles come first, so that the command line overrides their settings. */
static struct error *make_plan(const struct arguments *arguments, struct plan *plan)
{
	struct plan_scope scope = { .plan = plan };

	if (!arguments_get(arguments, "profile") && !arguments_get(arguments, "providers") &&
	    !arguments_get(arguments, "clrevents") && !arguments_get(arguments, "perf-events"))
		TRY(profiles_apply(plan, VERB, DEFAULT_PROFILES));
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "profile") == 0)
			TRY(profiles_apply(plan, VERB, option->value));
	}
	vec_each(option, &arguments->options) {
		if (is_plan_option(option->name))
			TRY(plan_set(&scope, option->name, option->value));
	}
	TRY(plan_end_scope(&scope));
	if (scope.has_clr_level && !scope.clr_keywords)
		warn("--clreventlevel does nothing without --clrevents.");
	if (!plan->wishes.len)
		return error_remedy(error_with(STATUS_ARGUMENT, "these options enable no events"),
				    "leave them out to record " DEFAULT_PROFILES);
	return NULL;
}

static struct error *choose_process(const struct arguments *arguments, pid_t *ret)
{
	const char *name = arguments_get(arguments, "name");
	uint64_t pid = 0;
	int targets = 0;

	TRY(arguments_number(arguments, "process-id", INT32_MAX, &pid));
	vec_each(option, &arguments->options)
		targets += strcmp(option->name, "name") == 0 ||
			   (pid && strcmp(option->name, "process-id") == 0);
	if (targets != 1)
		return error_remedy(
			error_with(STATUS_ARGUMENT, "%s",
				   targets ? "only one process can be recorded at a time" :
					     "no process was given"),
			"choose one with -p PID or -n NAME");
	*ret = (pid_t)pid;
	return name ? runtime_find_by_name(name, ret) : NULL;
}

static char *default_output(const struct target *target)
{
	char stamp[32];
	struct tm local;

	localtime_r(&(time_t){ time(NULL) }, &local);
	strftime(stamp, sizeof(stamp), "%Y%m%d_%H%M%S", &local);
	/* The process chooses its name, so keep only what is harmless in ours. */
	char *path = xasprintf("%s_%s.nettrace", target->name, stamp);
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
	if (strcmp(path, "-") != 0)
		say("Wrote %s (%s). To read it: dntrace report %s", path, format_size(c->size).text,
		    path);
}

static struct error *collect(struct recorder_config *config, const char *path)
{
	struct collection c = { .sink = { on_begin, on_record, on_flush } };
	struct tables tables;

	TRY(output_open(&c.output, path));
	print_plan(config->plan, config->target);
	tables_init(&tables);
	c.writer = nettrace_writer_new(&c.output);
	c.signal_fd = catch_signals();
	/* Reading a terminal from the background would stop us. */
	c.enter_fd = tcgetpgrp(STDIN_FILENO) == getpgrp() ? STDIN_FILENO : -1;
	config->tables = &tables;
	config->sink = &c.sink;
	config->stop_fds[0] = c.signal_fd;
	config->stop_fds[1] = c.enter_fd;
	config->context = &c;
	struct error *err = recorder_run(config);
	if (err && c.output.size)
		warn("%s holds the first %s of the recording.", path,
		     format_size(c.output.size).text);
	err = error_first(err, output_close(&c.output));
	if (!err)
		print_summary(&c, path);
	close_if_open(&c.signal_fd);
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
	pid_t pid = 0;

	plan_init(&plan);
	TRY(arguments_allow(arguments, 0));
	if (duration)
		TRY(duration_parse(duration, &config.duration));
	TRY(make_plan(arguments, &plan));
	TRY(symbol_directories(arguments, &directories));
	TRY(choose_process(arguments, &pid));
	struct error *err = target_open(pid, &target);
	if (!err) {
		auto_free char *path = output ? xstrdup(output) : default_output(&target);
		err = collect(&config, path);
	}
	target_close(&target);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "The process" },
	{ "process-id", 'p', "PID", "Record this process" },
	{ "name", 'n', "NAME", "Record the .NET process with this name or assembly" },
	{ .help = "What to record (default: --profile " DEFAULT_PROFILES ")" },
	{ "profile", 0, "LIST", "Profiles, by name or path; see list-profiles" },
	{ "providers", 0, "LIST", "Name[:Keywords[:Level[:key=value;...]]],..." },
	{ "clrevents", 0, "LIST", "Runtime keywords, as in gc+exception" },
	{ "clreventlevel", 0, "LEVEL", "The level for --clrevents (default: informational)" },
	{ "perf-events", 0, "LIST", "Tracepoints (ext4:*) and counters (page-faults)" },
	{ .help = "How" },
	{ "frequency", 0, "HZ", "CPU samples a second (default: 1000)" },
	{ "stack-size", 0, "BYTES", "How much stack to copy for unwinding (default: 32768)" },
	{ "no-stacks", 0, "PROVIDERS", "Record these without stacks, which is far cheaper" },
	{ "symbols", 0, "DIR", "Also look here for the debug files of native code" },
	{ "transport", 0, "KIND", "auto (default), user-events or stream" },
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
