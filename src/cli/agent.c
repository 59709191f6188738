#include "agent/aggregator.h"
#include "agent/metrics.h"
#include "base/text.h"
#include "cli/recording.h"
#include "clr/schemas.h"
#include "export/otlp.h"
#include "kernel/workload.h"
#include "record/recorder.h"

#define VERB "agent"
#define DEFAULT_PROFILES "continuous"
#define DEFAULT_INTERVAL (15 * SECOND)
#define SHORTEST_INTERVAL SECOND
#define LONGEST_INTERVAL (600 * SECOND)
#define DEFAULT_QUEUE_SIZE 32000000
#define SHUTDOWN_TIMEOUT (5 * SECOND)
#define BASIC_VARIABLE "DNTRACE_BASIC_AUTH"
#define BEARER_VARIABLE "DNTRACE_BEARER_TOKEN"

struct agent {
	struct record_config config;
	struct target_spec spec;
	struct tables tables;
	directory_list directories;
	label_list labels;
	char *secret;
	struct exporter exporter;
	struct upload_queue uploads;
	struct aggregator aggregator;
	struct metrics_server *metrics;
	int signal_fd;
	pid_t sole_pid; /* the only process that was named, or 0 */
	bool restarts;	/* The recording has been ended only to begin another. */
	uint64_t elapsed;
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
	a->exporter.scheme = !given ? NULL : given == basic ? "Basic" : "Bearer";
	a->exporter.secret_file = from_file ? given : NULL;
	a->exporter.secret = a->secret = given && !from_file ? xstrdup(given) : NULL;
	/* Do not pass the credentials on to a command that we run. */
	unsetenv(BASIC_VARIABLE);
	unsetenv(BEARER_VARIABLE);
	return NULL;
}

static struct error *choose_exporter(struct agent *a, const struct arguments *arguments)
{
	static const char *const names[] = { [EXPORTER_PYROSCOPE] = "pyroscope",
					     [EXPORTER_PARCA] = "parca",
					     [EXPORTER_DIRECTORY] = "output-dir",
					     [EXPORTER_OTLP] = "otlp" };
	struct exporter *exporter = &a->exporter;
	int count = 0;

	for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
		if (!arguments_get(arguments, names[kind]))
			continue;
		count++;
		exporter->kind = kind;
		exporter->destination = arguments_get(arguments, names[kind]);
	}
	if (!count && otlp_is_configured())
		exporter->kind = EXPORTER_OTLP;
	else if (count != 1)
		return error_with(STATUS_ARGUMENT, "give exactly one of --pyroscope URL, --parca "
						   "URL, --otlp URL and --output-dir DIR");
	exporter->tenant = arguments_get(arguments, "tenant");
	exporter->ca_file = arguments_get(arguments, "ca-file");
	TRY(arguments_number(arguments, "keep", INT32_MAX, &exporter->keep));
	if (arguments_get(arguments, "keep") &&
	    (!exporter->keep || exporter->kind != EXPORTER_DIRECTORY))
		return error_with(STATUS_ARGUMENT,
				  "--keep needs a number from 1 up, and --output-dir");
	return choose_credentials(a, arguments);
}

static struct error *parse(struct agent *a, const struct arguments *arguments)
{
	const char *interval = arguments_get(arguments, "interval"),
		   *size = arguments_get(arguments, "queue-size");
	uint64_t limit = DEFAULT_QUEUE_SIZE;

	TRY(choose_exporter(a, arguments));
	TRY(make_record_config(arguments, VERB, DEFAULT_PROFILES, &a->config));
	if (arguments_get(arguments, "allocations"))
		TRY(record_config_set(
			&(struct option_group){ .config = &a->config, .profile = "--allocations" },
			"providers", CLR_PROVIDER ":0x80000000001:5"));
	TRY(parse_slower_than(arguments, &a->aggregator.slower_than));
	if (arguments_get(arguments, "slower-than") &&
	    (a->exporter.kind != EXPORTER_OTLP || !a->config.request_tracing.enabled_by))
		return error_with(STATUS_ARGUMENT,
				  "--slower-than goes with OTLP and --profile requests");
	a->spec.namespaces = arguments_get(arguments, "namespace");
	a->spec.excluded_namespaces = arguments_get(arguments, "exclude-namespace");
	a->aggregator.interval = DEFAULT_INTERVAL;
	if (interval)
		TRY(duration_parse(interval, &a->aggregator.interval));
	if (a->aggregator.interval < SHORTEST_INTERVAL || a->aggregator.interval > LONGEST_INTERVAL)
		return error_with(STATUS_ARGUMENT, "the interval has to be from 1s to 10m");
	if (size && !text_to_size(size, &limit))
		return error_with(STATUS_ARGUMENT,
				  "--queue-size needs a size such as 32MB, not '%s'", size);
	a->uploads = (struct upload_queue){
		.exporter = &a->exporter, .limit = limit, .info = print_info, .warn = print_notice
	};
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "label") == 0)
			TRY(labels_parse(&a->labels, option->value));
	}
	return directories_of(arguments, "symbols", &a->directories);
}

static void on_attached(const struct target *target, const char *transport)
{
	say("Following process %d (%s) on .NET %s.", target->pid, target->runtime.entry_assembly,
	    target->runtime.version);
}

static void on_started(void *context)
{
	struct agent *a = context;
	say("Sending profiles to %s every %s.", a->exporter.destination,
	    format_time(a->aggregator.interval).text);
}

static const char *on_check(void *context, uint64_t elapsed)
{
	struct agent *a = context;
	struct signalfd_siginfo signal;

	a->elapsed = elapsed;
	if (read(a->signal_fd, &signal, sizeof(signal)) > 0)
		return handle_signal(&a->spec, &signal);
	/* A command cannot be started again, and of several pids some may have been reused. */
	a->restarts = a->aggregator.has_old_names && (a->spec.kind < TARGET_COMMAND || a->sole_pid);
	return a->restarts ? "the names of functions were forgotten" : NULL;
}

/* Every cache of a recording points into the table of functions, so only a new one can forget them.
 */
static struct error *forget_names(struct agent *a)
{
	say("Attaching again, to forget %s of names. The profiles have a short gap here.",
	    format_size(a->tables.frames.bytes).text);
	aggregator_deinit(&a->aggregator);
	tables_deinit(&a->tables);
	tables_init(&a->tables);
	aggregator_init(&a->aggregator);
	if (!a->sole_pid)
		return NULL;
	target_spec_deinit(&a->spec);
	a->spec = (struct target_spec){ .only_runtimes = true };
	TRY(target_spec_add_process(&a->spec, a->sole_pid));
	return connect_target(&a->spec, a->signal_fd);
}

static struct error *record(struct agent *a, struct recorder_params *params)
{
	const struct target *sole = target_spec_sole_target(&a->spec);

	a->sole_pid = sole && !a->spec.port.path ? sole->pid : 0;
	for (;;) {
		a->restarts = false;
		TRY(recorder_run(params));
		if (!a->restarts || (params->duration && params->duration <= a->elapsed))
			return NULL;
		params->duration -= params->duration ? a->elapsed : 0;
		TRY(forget_names(a));
	}
}

static struct error *finish_uploads(struct agent *a)
{
	const struct upload_queue *uploads = &a->uploads;

	upload_queue_finish(&a->uploads, SHUTDOWN_TIMEOUT);
	auto_free char *totals = upload_queue_totals(uploads);
	say("%s", totals);
	if (uploads->dropped[DROP_AT_EXIT] ||
	    (!uploads->delivered && uploads->dropped[DROP_REFUSED]))
		return error_with(STATUS_TRACING, "profiles could not be delivered to %s",
				  a->exporter.destination);
	return NULL;
}

static struct error *serve(struct agent *a, const struct arguments *arguments)
{
	const char *duration = arguments_get(arguments, "duration");
	struct recorder_params params = { .config = &a->config,
					  .spec = &a->spec,
					  .symbol_directories = &a->directories,
					  .in_background = true,
					  .tables = &a->tables,
					  .sink = &a->aggregator.chunker.sink,
					  .describe = print_setting,
					  .notice = print_notice,
					  .attached = on_attached,
					  .started = on_started,
					  .check = on_check,
					  .abandon = exit_with_error,
					  .context = a };

	TRY(parse(a, arguments));
	if (duration)
		TRY(duration_parse(duration, &params.duration));
	TRY(choose_targets(arguments, &a->spec));
	if ((a->spec.namespaces || a->spec.excluded_namespaces) && a->spec.kind >= TARGET_COMMAND)
		return error_with(
			STATUS_ARGUMENT,
			"namespaces choose among the processes of the machine or of a cgroup");
	TRY(exporter_open(&a->exporter));
	a->signal_fd = params.stop_fds[0] = catch_signals();
	params.stop_fds[1] = -1;
	TRY(connect_target(&a->spec, a->signal_fd));
	a->aggregator.sample_period = SECOND / a->config.frequency;
	a->aggregator.takes_any_process = a->spec.kind == TARGET_PROCESSES;
	TRY(upload_queue_start(&a->uploads));
	auto_free char *node = workload_node();
	a->aggregator.node = node;
	const char *address = arguments_get(arguments, "metrics");
	struct error *err =
		(address ? metrics_server_start(address, &a->aggregator, &a->metrics) : NULL) ?:
			record(a, &params);
	metrics_server_stop(a->metrics);
	return finish_command(&a->spec, a->signal_fd, error_first(err, finish_uploads(a)));
}

static struct error *run(const struct arguments *arguments)
{
	struct agent a = { .spec.only_runtimes = true,
			   .aggregator = { .tables = &a.tables,
					   .uploads = &a.uploads,
					   .labels = &a.labels,
					   .warn = print_notice },
			   .signal_fd = -1 };

	record_config_init(&a.config);
	a.config.max_overhead = 1;
	tables_init(&a.tables);
	aggregator_init(&a.aggregator);
	struct error *err = serve(&a, arguments);
	aggregator_deinit(&a.aggregator);
	exporter_close(&a.exporter);
	target_spec_deinit(&a.spec);
	close_if_open(&a.signal_fd);
	labels_free(&a.labels);
	vec_free(&a.directories);
	free(a.secret);
	tables_deinit(&a.tables);
	record_config_deinit(&a.config);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "Where to" },
	{ .name = "pyroscope", .value = "URL", .help = "Push to this Pyroscope server" },
	{ .name = "parca", .value = "URL", .help = "Push to this Parca server" },
	{ .name = "otlp",
	  .value = "URL",
	  .help = "Push over OTLP/HTTP " OTLP_VERSION " (or set OTEL_EXPORTER_OTLP_ENDPOINT)" },
	{ .name = "output-dir", .value = "DIR", .help = "Write pprof files here" },
	{ .name = "basic-auth-file",
	  .value = "FILE",
	  .help = "USER:PASSWORD (or set " BASIC_VARIABLE ")" },
	{ .name = "bearer-token-file",
	  .value = "FILE",
	  .help = "A token (or set " BEARER_VARIABLE ")" },
	{ .name = "tenant", .value = "ID", .help = "Sent as X-Scope-OrgID" },
	{ .name = "ca-file", .value = "FILE", .help = "Trust these certificates" },
	{ .name = "queue-size",
	  .value = "SIZE",
	  .help = "How much to keep while the server is away (default: 32MB)" },
	{ .name = "keep",
	  .value = "N",
	  .help = "With --output-dir: remove the oldest files, down to this many" },
	{ .help = "Whom to follow (default: every .NET process)" },
	PROCESS_OPTIONS,
	CGROUP_OPTION,
	{ .name = "namespace",
	  .value = "LIST",
	  .help = "Only the pods of these Kubernetes namespaces" },
	{ .name = "exclude-namespace", .value = "LIST", .help = "No pods of these namespaces" },
	{ .help = "What to send" },
	{ .name = "interval",
	  .value = "TIME",
	  .help = "The time that each profile covers (default: 15s)" },
	{ .name = "label", .value = "NAME=VALUE", .help = "Add a label, or override one" },
	{ .name = "allocations", .help = "Send allocation profiles too" },
	{ .name = "profile",
	  .value = "LIST",
	  .help = "What to record (default: " DEFAULT_PROFILES ")" },
	SAMPLING_OPTIONS("99"),
	OVERHEAD_OPTION("1%"),
	BPF_OPTION,
	{ .name = "symbols",
	  .value = "DIR",
	  .help = "Also look here for the debug files of native code" },
	{ .name = "duration", .value = "TIME", .help = "Stop after this long" },
	{ .name = "metrics",
	  .value = "ADDRESS:PORT",
	  .help = "Serve /metrics for Prometheus, and /healthz" },
	REQUEST_OPTIONS,
	SLOWER_THAN_OPTION,
	{ 0 },
};

const struct command agent_command = {
	.name = VERB,
	.operands = "(--pyroscope URL | --parca URL | --otlp URL | --output-dir DIR) [OPTION...] "
		    "[-- COMMAND...]",
	.summary = "Profile .NET processes continuously, for Pyroscope, Parca or OpenTelemetry",
	.options = options,
	.epilogue =
		"Example:\n  dntrace agent --pyroscope http://localhost:4040 --label region=west\n",
	.run = run,
};
