#include "cli/collection.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/signalfd.h>

#include "export/export.h"
#include "record/recorder.h"
#include "report/overview.h"

#define STATUS_INTERVAL (200 * MILLISECOND)

struct collection {
	const struct collection_request *request;
	struct scope scope;
	struct sink sink; /* in front of the destination's, to count what passes */
	struct destination destination;
	struct inventory inventory;
	struct matcher stopper; /* unused without a provider */
	atomic_bool has_stopping_event;
	atomic_uint_least64_t events, lost, size;
	int signal_fd, enter_fd;
	bool shows_status;
	uint64_t status_at;
};

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct collection *c = container_of(sink, struct collection, sink);
	return c->destination.sink->begin(c->destination.sink, info);
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct collection *c = container_of(sink, struct collection, sink);

	inventory_add(&c->inventory, record);
	if (c->stopper.provider && matcher_matches(&c->stopper, record))
		c->has_stopping_event = true;
	return c->destination.sink->record(c->destination.sink, record);
}

static struct error *on_advance(struct sink *sink, uint64_t time)
{
	struct collection *c = container_of(sink, struct collection, sink);
	return c->destination.sink->advance(c->destination.sink, time);
}

static void warn_of_missing_field(struct matcher *matcher)
{
	if (matcher->missing_field && !matcher->reported)
		warn("%s/%s has no field %s, so it never matches.", matcher->provider,
		     matcher->event, matcher->missing_field);
	matcher->reported |= matcher->missing_field != NULL;
}

static struct error *on_flush(struct sink *sink)
{
	struct collection *c = container_of(sink, struct collection, sink);

	if (c->destination.sink->flush)
		TRY(c->destination.sink->flush(c->destination.sink));
	warn_of_missing_field(&c->stopper);
	vec_each(trigger, &c->destination.triggers.list)
		warn_of_missing_field(&trigger->matcher);
	c->events = c->inventory.event_total;
	c->lost = c->inventory.lost_total;
	c->size = destination_size(&c->destination);
	return NULL;
}

/* A command has the terminal to itself. The summary names its processes. */
static void keep_quiet(const struct target *target, const char *transport)
{
}

static void on_started(void *context)
{
	const struct collection *c = context;
	const char *path = c->destination.name;

	if (c->scope.kind == SCOPE_COMMAND)
		say("Recording to %s, until the command ends.", path);
	else
		say("Recording to %s. Press %sCtrl+C to stop.", path,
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

	if (elapsed >= c->status_at + STATUS_INTERVAL && c->shows_status) {
		c->status_at = elapsed;
		show_status("[%02lu:%02lu:%02lu:%02lu]  %s events, %s, %s lost", seconds / 86400,
			    seconds / 3600 % 24, seconds / 60 % 60, seconds % 60,
			    format_count(c->events).text, format_size(c->size).text,
			    format_count(c->lost).text);
	}
	if (read(c->signal_fd, &signal, sizeof(signal)) > 0) {
		if (signal.ssi_signo != SIGUSR1 || !c->destination.window)
			return obey_signal(&c->scope, &signal);
		flight_request(c->destination.sink);
	}
	if (c->has_stopping_event)
		return "the stopping event came";
	if (c->enter_fd >= 0 && is_readable(c->enter_fd))
		return read(c->enter_fd, line, sizeof(line)) > 0 ? "Enter was pressed" :
								   "the terminal closed";
	return NULL;
}

static char *default_output(const struct scope *scope, const struct report_kind *format)
{
	const struct target *target = scope_sole_target(scope);
	const char *name = target			? target->name :
			   scope->kind == SCOPE_COMMAND ? text_basename(scope->launch.program) :
							  "trace";
	char stamp[32];
	struct tm local;

	localtime_r(&(time_t){ time(NULL) }, &local);
	strftime(stamp, sizeof(stamp), "%Y%m%d_%H%M%S", &local);
	/* The process chooses its name, so keep only what is harmless in ours. */
	char *path = xasprintf("%s_%s.%s", name, stamp,
			       !format		      ? "nettrace" :
			       format == &perf_export ? "perf.data" :
							"script");
	for (char *at = path; *at; at++) {
		if (!isalnum((unsigned char)*at) && (at == path || !strchr(".-", *at)))
			*at = '_';
	}
	return path;
}

static void print_plan(const struct plan *plan, const struct scope *scope)
{
	const struct target *target = scope_sole_target(scope);
	bool has_runtime = !target || target->has_runtime;

	if (has_runtime && plan->providers.len)
		say("%-40s%-20s%-20s%s", "Provider Name", "Keywords", "Level", "Enabled By");
	vec_each(wish, &plan->wishes) {
		const struct provider_spec *provider = &wish->provider;
		auto_free char *level =
			xasprintf("%s(%u)", level_name(provider->level), provider->level);
		if (!wish->perf_event && has_runtime)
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
	if (!has_runtime)
		say("%-12s %d (%s)", "Process", target->pid, target->name);
	else if (scope->kind < SCOPE_COMMAND)
		print_setting("Scope", scope->cgroup ?: "the whole machine");
}

static void print_summary(const struct collection *c)
{
	const struct inventory *inventory = &c->inventory;

	say("Stopped after %s: %s.", format_time(inventory->last_time - inventory->first_time).text,
	    inventory->end_reason);
	if (!scope_sole_target(&c->scope)) {
		auto_free char *processes = overview_processes(inventory);
		for (char *rest = processes, *line; (line = text_next_item(&rest, "\n"));)
			say("%s", line);
	}
	fputc('\n', stderr);
	overview_print(stderr, inventory, false);
	fputc('\n', stderr);
	destination_print_result(&c->destination);
}

static struct error *record(struct collection *c, struct recorder_config *config, const char *path)
{
	const struct collection_request *request = c->request;
	bool is_command = c->scope.kind == SCOPE_COMMAND;

	TRY(destination_open(&c->destination, path, c->scope.kind >= SCOPE_COMMAND,
			     config->tables));
	c->sink.advance = c->destination.sink->advance ? on_advance : NULL;
	print_plan(config->plan, &c->scope);
	/* Reading a terminal from the background would stop us. */
	c->enter_fd = !is_command && tcgetpgrp(STDIN_FILENO) == getpgrp() ? STDIN_FILENO : -1;
	/* With the data on its way to the same terminal, the line would be in its way. */
	c->shows_status = !is_command && strcmp(path, "-") != 0;
	config->attached = is_command ? keep_quiet : print_attached;
	config->stop_fds[0] = c->signal_fd;
	config->stop_fds[1] = c->enter_fd;
	struct error *err = destination_finish(&c->destination, recorder_run(config));
	if (!err)
		print_summary(c);
	return err ?: request->converted_to ? convert_beside(path, request->converted_to) : NULL;
}

static struct error *parse_stopper(struct collection *c)
{
	const struct arguments *arguments = c->request->arguments;
	const char *provider = arguments_get(arguments, "stopping-event-provider-name"),
		   *event = arguments_get(arguments, "stopping-event-event-name"),
		   *filter = arguments_get(arguments, "stopping-event-payload-filter");

	if ((event && !provider) || (filter && !event))
		return error_with(
			STATUS_ARGUMENT,
			"a stopping event's name needs its provider, and its filter needs both");
	if (provider && !plan_may_give(c->request->plan, provider))
		warn("%s is not recorded, so the stopping event will never come.", provider);
	return provider ? matcher_from_parts(&c->stopper, provider, event, filter) : NULL;
}

static struct error *collect(struct collection *c, struct tables *tables)
{
	const struct arguments *arguments = c->request->arguments;
	const char *duration = arguments_get(arguments, "duration"),
		   *output = arguments_get(arguments, "output");
	auto_vec directory_list directories = { 0 };
	struct recorder_config config = { c->request->plan,
					  &c->scope,
					  &directories,
					  .tables = tables,
					  .sink = &c->sink,
					  .describe = print_setting,
					  .notice = print_notice,
					  .started = on_started,
					  .check = on_check,
					  .abandon = abandon,
					  .context = c };

	if (duration)
		TRY(duration_parse(duration, &config.duration));
	TRY(destination_parse(&c->destination, arguments, c->request->plan));
	TRY(parse_stopper(c));
	TRY(symbol_directories(arguments, &directories));
	TRY(choose_scope(arguments, &c->scope));
	if (c->scope.without_kernel && c->scope.kind == SCOPE_MACHINE)
		return error_remedy(error_with(STATUS_ARGUMENT, "no process was given"),
				    "choose one with -p, -n, --diagnostic-port or -- COMMAND");
	c->signal_fd = catch_signals();
	TRY(reach_target(&c->scope, c->signal_fd));
	auto_free char *path =
		output ? xstrdup(output) : default_output(&c->scope, c->request->format);
	return settle_command(&c->scope, c->signal_fd, record(c, &config, path));
}

struct error *collection_run(const struct collection_request *request)
{
	struct collection c = { request, .scope.without_kernel = request->without_kernel,
				.sink = { on_begin, on_record, .flush = on_flush },
				.destination = { request->format,
						 .has_runtime_samples = request->without_kernel },
				.signal_fd = -1 };
	struct tables tables;

	tables_init(&tables);
	struct error *err = collect(&c, &tables);
	close_if_open(&c.signal_fd);
	scope_deinit(&c.scope);
	destination_deinit(&c.destination);
	matcher_deinit(&c.stopper);
	inventory_deinit(&c.inventory);
	tables_deinit(&tables);
	return err;
}
