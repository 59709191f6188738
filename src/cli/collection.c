#include "cli/collection.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/signalfd.h>

#include "base/proc.h"
#include "config/provider_names.h"
#include "export/export.h"
#include "record/diagnostics_switch.h"
#include "record/recorder.h"
#include "report/overview.h"
#include "trace/builtin_events.h"

#define STATUS_INTERVAL (200 * MILLISECOND)
#define MAX_LISTED_PROCESSES 50000

struct collection {
	const struct collection_request *request;
	struct target_spec spec;
	struct sink sink; /* It counts the records, and passes them on to the destination. */
	struct destination destination;
	struct trace_stats stats;
	struct model processes;		 /* It gets only the records that describe processes. */
	struct event_filter stop_filter; /* the stopping event; unused if its `provider` is NULL */
	atomic_bool has_stopping_event, has_runtime;
	pid_t without_diagnostics; /* the command, once it is seen to run .NET with diagnostics off
				    */
	atomic_uint_least64_t events, lost, size;
	int signal_fd, enter_fd;
	bool shows_status;
	uint64_t status_at;
	uint64_t max_memory_mb; /* 0 for no limit */
};

/* Adds a built-in event of our own to the stream. */
static struct error *put_builtin(struct collection *c, enum builtin_event builtin, uint64_t time,
				 const union field_value *values)
{
	auto_vec struct buf payload = { 0 };
	struct record record = builtin_record(builtin, time, 0, 0, &payload, values);

	return c->sink.record(&c->sink, &record);
}

static struct error *store_provider_arguments(struct collection *c, uint64_t time)
{
	vec_each(provider, &c->request->config->providers) {
		auto_free char *name = xasprintf("provider-arguments:%s", provider->name);
		if (provider->arguments)
			TRY(put_builtin(c, BUILTIN_SETTING, time,
					VALUES(TEXT(name), TEXT(provider->arguments))));
	}
	return NULL;
}

static bool has_events_of(const struct trace_stats *stats, const char *provider)
{
	vec_each(event, &stats->events) {
		if (event->count && strcasecmp(event->schema->provider, provider) == 0)
			return true;
	}
	return false;
}

/* Adds a notice for each provider that the user named and that gave no events. */
static struct error *note_silent_providers(struct collection *c, uint64_t time)
{
	const struct record_config *config = c->request->config;

	vec_each(provider, &config->providers) {
		if (!record_config_user_named(config, provider->name) ||
		    has_events_of(&c->stats, provider->name))
			continue;
		auto_free char *text = provider_explain_silence(provider);
		if (text)
			TRY(put_builtin(c, BUILTIN_NOTICE, time, VALUES(TEXT(text))));
	}
	return NULL;
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct collection *c = container_of(sink, struct collection, sink);

	model_begin(&c->processes, info->start);
	TRY(c->destination.sink->begin(c->destination.sink, info));
	return store_provider_arguments(c, info->start);
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct collection *c = container_of(sink, struct collection, sink);
	enum builtin_event builtin = record->schema->builtin;

	if (builtin == BUILTIN_END && c->has_runtime)
		TRY(note_silent_providers(c, record->time));
	trace_stats_add(&c->stats, record);
	if (builtin == BUILTIN_RUNTIME)
		c->has_runtime = true;
	if ((builtin == BUILTIN_PROCESS && c->processes.process_count < MAX_LISTED_PROCESSES) ||
	    ((builtin == BUILTIN_RUNTIME || builtin == BUILTIN_PROCESS_EXIT) &&
	     model_find_process(&c->processes, record->pid)))
		model_add(&c->processes, record);
	if (c->stop_filter.provider && event_filter_matches(&c->stop_filter, record))
		c->has_stopping_event = true;
	return c->destination.sink->record(c->destination.sink, record);
}

static struct error *on_advance(struct sink *sink, uint64_t time)
{
	struct collection *c = container_of(sink, struct collection, sink);
	return c->destination.sink->advance(c->destination.sink, time);
}

static void warn_of_missing_field(struct event_filter *event_filter)
{
	if (event_filter->missing_field && !event_filter->reported)
		warn("%s/%s has no field %s, so it never matches.", event_filter->provider,
		     event_filter->event, event_filter->missing_field);
	event_filter->reported |= event_filter->missing_field != NULL;
}

static struct error *on_flush(struct sink *sink)
{
	struct collection *c = container_of(sink, struct collection, sink);

	if (c->destination.sink->flush)
		TRY(c->destination.sink->flush(c->destination.sink));
	warn_of_missing_field(&c->stop_filter);
	vec_each(trigger, &c->destination.triggers.list)
		warn_of_missing_field(&trigger->event_filter);
	c->events = c->stats.event_total;
	c->lost = c->stats.lost_total;
	c->size = destination_size(&c->destination);
	return NULL;
}

/* Prints nothing, so that a command has the terminal to itself. The summary names its processes. */
static void ignore_attached(const struct target *target, const char *transport)
{
}

static void on_started(void *context)
{
	const struct collection *c = context;
	const char *path = c->destination.name;

	if (c->spec.kind == TARGET_COMMAND)
		say("Recording to %s, until the command ends.", path);
	else
		say("Recording to %s. Press %sCtrl+C to stop.", path,
		    c->enter_fd >= 0 ? "Enter or " : "");
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) > 0;
}

/* Whether only a runtime could give events, and none of the command's has connected. */
static bool command_awaits_runtime(const struct collection *c)
{
	vec_each(request, &c->request->config->requests) {
		if (request->perf_event)
			return false;
	}
	return c->spec.kind == TARGET_COMMAND && !c->has_runtime;
}

/* Whether that is a failure. collect-linux also runs commands that have nothing to do with .NET. */
static bool command_lacks_runtime(const struct collection *c)
{
	return command_awaits_runtime(c) && (c->spec.without_kernel || c->without_diagnostics);
}

static void check_command_diagnostics(struct collection *c)
{
	pid_t pid = c->spec.launch.pid;

	if (!command_awaits_runtime(c) || c->without_diagnostics || !diagnostics_are_off(pid) ||
	    !runtime_is_loaded(pid))
		return;
	c->without_diagnostics = pid;
	/* With the kernel's events, the recorder sees the runtime start, and gives its own notice.
	 */
	if (c->spec.without_kernel)
		warn("Process %d " DIAGNOSTICS_ARE_OFF ", so it is not recorded.", pid);
}

static struct error *explain_missing_runtime(const struct collection *c)
{
	struct error *err =
		c->without_diagnostics ?
			error_new("process %d " DIAGNOSTICS_ARE_OFF ", so it has no runtime events",
				  c->without_diagnostics) :
			error_new("the trace has no events, because no runtime was reached: the "
				  "command does not run .NET, has no diagnostics socket in its "
				  "TMPDIR, or " DIAGNOSTICS_ARE_OFF);

	return error_remedy(
		err, "record kernel events instead, as with collect-linux --profile cpu-sampling");
}

static const char *on_check(void *context, uint64_t elapsed)
{
	struct collection *c = context;
	struct signalfd_siginfo signal;
	char line[256];
	uint64_t seconds = elapsed / SECOND;

	if (elapsed >= c->status_at + STATUS_INTERVAL && c->shows_status) {
		c->status_at = elapsed;
		show_status("[%02lu:%02lu:%02lu:%02lu]  %s events, %s, %s lost", seconds / 86400,
			    seconds / 3600 % 24, seconds / 60 % 60, seconds % 60,
			    format_count(c->events).text, format_size(c->size).text,
			    format_count(c->lost).text);
	}
	check_command_diagnostics(c);
	if (read(c->signal_fd, &signal, sizeof(signal)) > 0) {
		if (signal.ssi_signo != SIGUSR1 || !c->destination.window)
			return handle_signal(&c->spec, &signal);
		flight_recorder_request(c->destination.sink, "SIGUSR1 asked for it");
	}
	if (c->max_memory_mb &&
	    proc_status_number(getpid(), getpid(), "VmRSS") * KIB > c->max_memory_mb * MIB)
		return "dntrace reached --max-memory";
	if (c->has_stopping_event)
		return "the stopping event came";
	if (c->enter_fd >= 0 && is_readable(c->enter_fd))
		return read(c->enter_fd, line, sizeof(line)) > 0 ? "Enter was pressed" :
								   "the terminal closed";
	return NULL;
}

static char *default_output(const struct target_spec *spec, const struct report_kind *format)
{
	const struct target *target = target_spec_sole_target(spec);

	return destination_default_path(target ? target->name :
					spec->kind == TARGET_COMMAND ?
						 text_basename(spec->launch.program) :
						 "trace",
					!format		       ? "nettrace" :
					format == &perf_export ? "perf.data" :
								 "script");
}

static void print_record_config(const struct record_config *config, const struct target_spec *spec)
{
	const struct target *target = target_spec_sole_target(spec);
	bool has_runtime = !target || target->has_runtime;

	if (has_runtime && (config->providers.len || config->request_tracing.enabled_by))
		say("%-40s%-20s%-20s%s", "Provider Name", "Keywords", "Level", "Enabled By");
	vec_each(request, &config->requests) {
		const struct provider_spec *provider = &request->provider;
		auto_free char *level =
			xasprintf("%s(%u)", level_name(provider->level), provider->level);
		if (request->perf_event || !has_runtime)
			continue;
		say("%-39s 0x%016lX  %-20s%s", provider->name, provider->keywords, level,
		    request->enabled_by);
		if (provider->arguments)
			say("  Arguments: %s", provider->arguments);
	}
	bool has_heading = false;
	vec_each(request, &config->requests) {
		if (request->perf_event && !has_heading)
			say("%-80s%s", "Linux Perf Events", "Enabled By");
		has_heading |= request->perf_event != NULL;
		if (request->perf_event)
			say("%-79s %s", request->perf_event, request->enabled_by);
	}
	say("%s", "");
	if (!has_runtime)
		say("%-12s %d (%s)", "Process", target->pid, target->name);
	else if (spec->kind < TARGET_COMMAND)
		print_setting("Scope", spec->cgroup ?: "the whole machine");
}

static void print_summary(const struct collection *c)
{
	const struct trace_stats *stats = &c->stats;

	say("Stopped after %s: %s.", format_time(stats->last_time - stats->first_time).text,
	    stats->end_reason);
	if (!target_spec_sole_target(&c->spec)) {
		auto_free char *processes = overview_processes(&c->processes);
		for (char *rest = processes, *line; (line = text_next_item(&rest, "\n"));)
			say("%s", line);
	}
	fputc('\n', stderr);
	overview_print(stderr, stats, false);
	fputc('\n', stderr);
	destination_print_result(&c->destination);
}

static struct error *record(struct collection *c, struct recorder_params *params, const char *path)
{
	const struct collection_request *request = c->request;
	bool is_command = c->spec.kind == TARGET_COMMAND;

	TRY(destination_open(&c->destination, path, c->spec.kind >= TARGET_COMMAND, c->signal_fd,
			     params->tables));
	c->sink.advance = c->destination.sink->advance ? on_advance : NULL;
	print_record_config(params->config, &c->spec);
	/* Read the terminal only in the foreground: a background read would stop us (SIGTTIN). */
	c->enter_fd = !is_command && tcgetpgrp(STDIN_FILENO) == getpgrp() ? STDIN_FILENO : -1;
	/* A status line would mix with a command's output, or with a trace on standard output. */
	c->shows_status = !is_command && !output_is_standard(path);
	params->attached = is_command ? ignore_attached : print_attached;
	params->stop_fds[0] = c->signal_fd;
	params->stop_fds[1] = c->enter_fd;
	struct error *err = destination_finish(&c->destination, recorder_run(params));
	if (err || command_lacks_runtime(c))
		return err;
	print_summary(c);
	return request->converted_to ? convert_beside(c->destination.name, request->converted_to) :
				       NULL;
}

static struct error *parse_stop_filter(struct collection *c)
{
	const struct arguments *arguments = c->request->arguments;
	const char *provider = arguments_get(arguments, "stopping-event-provider-name"),
		   *event = arguments_get(arguments, "stopping-event-event-name"),
		   *filter = arguments_get(arguments, "stopping-event-payload-filter");

	if ((event && !provider) || (filter && !event))
		return error_with(
			STATUS_ARGUMENT,
			"a stopping event's name needs its provider, and its filter needs both");
	if (provider && !record_config_may_give(c->request->config, provider))
		warn("%s is not recorded, so the stopping event will never come.", provider);
	return provider ? event_filter_from_parts(&c->stop_filter, provider, event, filter) : NULL;
}

static struct error *collect(struct collection *c, struct tables *tables)
{
	const struct arguments *arguments = c->request->arguments;
	const char *duration = arguments_get(arguments, "duration"),
		   *output = arguments_get(arguments, "output");
	auto_vec directory_list directories = { 0 };
	struct recorder_params params = { .config = c->request->config,
					  .spec = &c->spec,
					  .symbol_directories = &directories,
					  .tables = tables,
					  .sink = &c->sink,
					  .describe = print_setting,
					  .notice = print_notice,
					  .started = on_started,
					  .check = on_check,
					  .abandon = exit_with_error,
					  .context = c };

	if (duration)
		TRY(duration_parse(duration, &params.duration));
	TRY(destination_parse(&c->destination, arguments, c->request->config));
	TRY(arguments_number(arguments, "max-memory", INT32_MAX, &c->max_memory_mb));
	TRY(parse_stop_filter(c));
	TRY(directories_of(arguments, "symbols", &directories));
	TRY(choose_targets(arguments, &c->spec));
	if (c->spec.without_kernel && c->spec.kind == TARGET_MACHINE)
		return error_remedy(error_with(STATUS_ARGUMENT, "no process was given"),
				    "choose one with -p, -n, --diagnostic-port or -- COMMAND");
	c->signal_fd = catch_signals();
	TRY(connect_target(&c->spec, c->signal_fd));
	c->destination.has_default_name = !output;
	auto_free char *path =
		output ? xstrdup(output) : default_output(&c->spec, c->request->format);
	struct error *err = finish_command(&c->spec, c->signal_fd, record(c, &params, path));
	if ((err && *err->what) || !command_lacks_runtime(c))
		return err;
	/* A command that failed keeps its exit code. */
	enum status status = err ? err->status : STATUS_TRACING;
	error_free(err);
	return error_status(explain_missing_runtime(c), status);
}

struct error *collection_run(const struct collection_request *request)
{
	struct collection c = {
		.request = request,
		.spec.without_kernel = request->without_kernel,
		.sink = { .begin = on_begin, .record = on_record, .flush = on_flush },
		.destination = { .format = request->format,
				 .has_runtime_samples = request->without_kernel },
		.signal_fd = -1
	};
	struct tables tables;

	tables_init(&tables);
	model_init(&c.processes, NULL, true);
	struct error *err = collect(&c, &tables);
	close_if_open(&c.signal_fd);
	target_spec_deinit(&c.spec);
	destination_deinit(&c.destination);
	event_filter_deinit(&c.stop_filter);
	trace_stats_deinit(&c.stats);
	model_deinit(&c.processes);
	tables_deinit(&tables);
	return err;
}
