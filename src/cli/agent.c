#include "agent/aggregator.h"
#include "base/text.h"
#include "cli/recording.h"
#include "clr/schemas.h"
#include "record/recorder.h"

#define VERB "agent"
#define DEFAULT_PROFILES "continuous"
#define DEFAULT_INTERVAL (15 * SECOND)
#define SHORTEST_INTERVAL SECOND
#define LONGEST_INTERVAL (600 * SECOND)
#define DEFAULT_QUEUE_SIZE 32000000
#define BASIC_VARIABLE "DNTRACE_BASIC_AUTH"
#define BEARER_VARIABLE "DNTRACE_BEARER_TOKEN"

struct agent {
	struct plan plan;
	struct scope scope;
	struct tables tables;
	directory_list directories;
	label_list labels;
	char *secret;
	struct backend backend;
	struct outbox outbox;
	struct harvest harvest;
	int signal_fd;
};

static struct error *choose_credentials(struct agent *a, const struct arguments *arguments)
{
	const char *basic = arguments_get(arguments, "basic-auth-file"),
		   *bearer = arguments_get(arguments, "bearer-token-file");
	bool from_file = basic || bearer;

	basic = from_file ? basic : getenv(BASIC_VARIABLE);
	bearer = from_file ? bearer : getenv(BEARER_VARIABLE);
	if (basic && bearer && *basic && *bearer)
		return error_with(STATUS_ARGUMENT, "there are both Basic and Bearer credentials");
	const char *given = basic && *basic ? basic : bearer && *bearer ? bearer : NULL;
	a->backend.scheme = !given ? NULL : given == basic ? "Basic" : "Bearer";
	a->backend.secret_file = from_file ? given : NULL;
	a->backend.secret = a->secret = given && !from_file ? xstrdup(given) : NULL;
	/* They are not for a command that we run. */
	unsetenv(BASIC_VARIABLE);
	unsetenv(BEARER_VARIABLE);
	return NULL;
}

static struct error *choose_backend(struct agent *a, const struct arguments *arguments)
{
	static const char *const names[] = { [BACKEND_PYROSCOPE] = "pyroscope",
					     [BACKEND_PARCA] = "parca",
					     [BACKEND_DIRECTORY] = "output-dir" };
	struct backend *b = &a->backend;
	int count = 0;

	for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
		if (!arguments_get(arguments, names[kind]))
			continue;
		count++;
		b->kind = kind;
		b->place = arguments_get(arguments, names[kind]);
	}
	if (count != 1)
		return error_with(
			STATUS_ARGUMENT,
			"give exactly one of --pyroscope URL, --parca URL and --output-dir DIR");
	b->tenant = arguments_get(arguments, "tenant");
	b->ca_file = arguments_get(arguments, "ca-file");
	TRY(arguments_number(arguments, "keep", INT32_MAX, &b->keep));
	if (arguments_get(arguments, "keep") && (!b->keep || b->kind != BACKEND_DIRECTORY))
		return error_with(STATUS_ARGUMENT,
				  "--keep needs a number from 1 up, and --output-dir");
	return choose_credentials(a, arguments);
}

static struct error *parse(struct agent *a, const struct arguments *arguments)
{
	const char *interval = arguments_get(arguments, "interval"),
		   *size = arguments_get(arguments, "queue-size");
	uint64_t limit = DEFAULT_QUEUE_SIZE;

	TRY(choose_backend(a, arguments));
	TRY(make_plan(arguments, VERB, DEFAULT_PROFILES, &a->plan));
	if (arguments_get(arguments, "allocations"))
		TRY(plan_set(&(struct plan_scope){ &a->plan, .profile = "--allocations" },
			     "providers", CLR_PROVIDER ":0x1:5"));
	a->harvest.interval = DEFAULT_INTERVAL;
	if (interval)
		TRY(duration_parse(interval, &a->harvest.interval));
	if (a->harvest.interval < SHORTEST_INTERVAL || a->harvest.interval > LONGEST_INTERVAL)
		return error_with(STATUS_ARGUMENT, "the interval has to be from 1s to 10m");
	if (size && !text_to_size(size, &limit))
		return error_with(STATUS_ARGUMENT,
				  "--queue-size needs a size such as 32MB, not '%s'", size);
	a->outbox = (struct outbox){ &a->backend, limit, print_news, .warn = print_notice };
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "label") == 0)
			TRY(labels_parse(&a->labels, option->value));
	}
	return symbol_directories(arguments, &a->directories);
}

static void on_attached(const struct target *target, const char *transport)
{
	say("Following process %d (%s) on .NET %s.", target->pid, target->runtime.entry_assembly,
	    target->runtime.version);
}

static void on_started(void *context)
{
	struct agent *a = context;
	say("Sending profiles to %s every %s.", a->backend.place,
	    format_time(a->harvest.interval).text);
}

static const char *on_check(void *context, uint64_t elapsed)
{
	const struct agent *a = context;
	struct signalfd_siginfo signal;

	return read(a->signal_fd, &signal, sizeof(signal)) > 0 ? obey_signal(&a->scope, &signal) :
								 NULL;
}

static struct error *deliver_the_rest(struct agent *a)
{
	const struct outbox *o = &a->outbox;

	outbox_finish(&a->outbox);
	auto_free char *totals = outbox_totals(o);
	say("%s", totals);
	if (o->dropped[DROP_AT_EXIT] || (!o->delivered && o->dropped[DROP_REFUSED]))
		return error_with(STATUS_TRACING, "profiles could not be delivered to %s",
				  a->backend.place);
	return NULL;
}

static struct error *serve(struct agent *a, const struct arguments *arguments)
{
	const char *duration = arguments_get(arguments, "duration");
	struct recorder_config config = { &a->plan,
					  &a->scope,
					  &a->directories,
					  .is_leisurely = true,
					  .tables = &a->tables,
					  .sink = &a->harvest.series.sink,
					  .describe = print_setting,
					  .notice = print_notice,
					  .attached = on_attached,
					  .started = on_started,
					  .check = on_check,
					  .abandon = abandon,
					  .context = a };

	TRY(parse(a, arguments));
	if (duration)
		TRY(duration_parse(duration, &config.duration));
	TRY(choose_scope(arguments, &a->scope));
	TRY(backend_open(&a->backend));
	a->signal_fd = config.stop_fds[0] = catch_signals();
	config.stop_fds[1] = -1;
	TRY(reach_target(&a->scope, a->signal_fd));
	a->harvest.sample_period = SECOND / a->plan.frequency;
	a->harvest.takes_any_process = a->scope.kind == SCOPE_PROCESSES;
	TRY(outbox_start(&a->outbox));
	struct error *err = recorder_run(&config);
	return settle_command(&a->scope, a->signal_fd, error_first(err, deliver_the_rest(a)));
}

static struct error *run(const struct arguments *arguments)
{
	struct agent a = { .scope.only_runtimes = true,
			   .harvest = { &a.tables, &a.outbox, &a.labels, .warn = print_notice },
			   .signal_fd = -1 };

	plan_init(&a.plan);
	tables_init(&a.tables);
	harvest_init(&a.harvest);
	struct error *err = serve(&a, arguments);
	harvest_deinit(&a.harvest);
	backend_close(&a.backend);
	scope_deinit(&a.scope);
	close_if_open(&a.signal_fd);
	labels_free(&a.labels);
	vec_free(&a.directories);
	free(a.secret);
	tables_deinit(&a.tables);
	plan_deinit(&a.plan);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "Where to" },
	{ "pyroscope", 0, "URL", "Push to this Pyroscope server" },
	{ "parca", 0, "URL", "Push to this Parca server" },
	{ "output-dir", 0, "DIR", "Write pprof files here" },
	{ "basic-auth-file", 0, "FILE", "USER:PASSWORD (or set " BASIC_VARIABLE ")" },
	{ "bearer-token-file", 0, "FILE", "A token (or set " BEARER_VARIABLE ")" },
	{ "tenant", 0, "ID", "Sent as X-Scope-OrgID" },
	{ "ca-file", 0, "FILE", "Trust these certificates" },
	{ "queue-size", 0, "SIZE", "How much to keep while the server is away (default: 32MB)" },
	{ "keep", 0, "N", "With --output-dir: remove the oldest files, down to this many" },
	{ .help = "Whom to follow (default: every .NET process)" },
	PROCESS_OPTIONS,
	CGROUP_OPTION,
	{ .help = "What to send" },
	{ "interval", 0, "TIME", "The time that each profile covers (default: 15s)" },
	{ "label", 0, "NAME=VALUE", "Add a label, or override one" },
	{ "allocations", 0, NULL, "Send allocation profiles too" },
	{ "profile", 0, "LIST", "What to record (default: " DEFAULT_PROFILES ")" },
	SAMPLING_OPTIONS("99"),
	{ "symbols", 0, "DIR", "Also look here for the debug files of native code" },
	{ "duration", 0, "TIME", "Stop after this long" },
	{ 0 },
};

const struct command agent_command = {
	.name = VERB,
	.operands =
		"(--pyroscope URL | --parca URL | --output-dir DIR) [OPTION...] [-- COMMAND...]",
	.summary = "Profile .NET processes continuously, for Pyroscope or Parca",
	.options = options,
	.epilogue =
		"Example:\n  dntrace agent --pyroscope http://localhost:4040 --label region=west\n",
	.run = run,
};
