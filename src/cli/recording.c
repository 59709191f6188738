#include "cli/recording.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "analysis/triggers.h"
#include "base/output.h"
#include "base/text.h"
#include "config/profiles.h"
#include "diagnostics/runtime.h"
#include "kernel/cgroup.h"
#include "kernel/perf.h"
#include "symbols/debug_info.h"

/* The signals stay blocked until we exit, so that a second one cannot cut the file short. */
int catch_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGUSR1);
	/* Leave SIGHUP alone if it is ignored, as under nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Profiles come first, so that the command line overrides their settings. */
struct error *make_record_config(const struct arguments *arguments, const char *verb,
				 const char *defaults, struct record_config *config)
{
	struct option_group group = { .config = config };

	bool is_default =
		!arguments_get(arguments, "profile") && !arguments_get(arguments, "providers") &&
		!arguments_get(arguments, "clrevents") && !arguments_get(arguments, "perf-events");

	if (is_default)
		TRY(profiles_apply(config, verb, defaults));
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "profile") == 0)
			TRY(profiles_apply(config, verb, option->value));
	}
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "trigger") == 0 && triggers_need_requests(option->value))
			TRY(profiles_apply(config, verb, "requests"));
		if (record_config_has_option(option->name))
			TRY(record_config_set(&group, option->name, option->value ?: "false"));
	}
	TRY(record_config_end_group(&group));
	TRY(record_config_finish(config));
	if (perf_allowed_frequency(config->frequency) < config->frequency) {
		config->refused_frequency = config->frequency;
		config->frequency = perf_allowed_frequency(config->frequency);
	}
	/* A trigger or a stopping event has to see every event, and `expose` sees none. */
	if (config->has_max_overhead ||
	    (is_default && !config->exposed && !arguments_get(arguments, "flight-recorder") &&
	     !arguments_get(arguments, "stopping-event-provider-name")))
		record_config_allow_thinning(config);
	if (config->request_tracing.span_sources.len)
		warn("With --spans, the app creates those spans even if nothing else listens to "
		     "them, "
		     "and so its calls inside them may gain a traceparent header.");
	if (group.has_clr_level && !group.clr_keywords)
		warn("--clreventlevel does nothing without --clrevents.");
	vec_each(map, &config->tracepoint_maps) {
		bool enabled = false;
		vec_each(provider, &config->providers)
			enabled |= strcasecmp(provider->name, map->provider) == 0;
		if (!enabled)
			warn("The tracepoints file describes %s, which is not enabled; add it to "
			     "--providers.",
			     map->provider);
	}
	if (!config->requests.len)
		return error_remedy(error_with(STATUS_ARGUMENT, "these options enable no events"),
				    "leave them out to get %s", defaults);
	return NULL;
}

struct error *connect_target(struct target_spec *spec, int signal_fd)
{
	struct target *target = target_spec_sole_target(spec);
	struct perf_access access;

	if (spec->port.listens)
		say("Waiting for a runtime to connect. Start it with DOTNET_DiagnosticPorts=%s",
		    spec->port.path);
	if (spec->port.path)
		return target_spec_await_port(spec, signal_fd);
	if (target && !spec->without_kernel)
		TRY(perf_check_access(target->pid, &access));
	return target ? target_find_runtime(target, false, NULL) : NULL;
}

void print_setting(const char *name, const char *value)
{
	say("%-12s %s", name, value);
}

void print_info(const char *text)
{
	say("%s", text);
}

void print_notice(const char *text)
{
	warn("%s", text);
}

void print_attached(const struct target *target, const char *transport)
{
	const struct runtime *runtime = &target->runtime;

	say("%-12s %d (%s), %s%s.NET %s", "Process", target->pid, target->name,
	    runtime->entry_assembly, *runtime->entry_assembly ? " on " : "", runtime->version);
	print_setting("Transport", transport);
}

const char *handle_signal(const struct target_spec *spec, const struct signalfd_siginfo *signal)
{
	if (spec->kind != TARGET_COMMAND)
		return signal->ssi_signo == SIGINT ? "interrupted" : "stopped by a signal";
	/* Go on recording, to capture how the command handles the signal. */
	launch_forward_signal(&spec->launch, (int)signal->ssi_signo, signal->ssi_code == SI_KERNEL);
	return NULL;
}

/* A recording that fails leaves the command running, as it would be without us. */
struct error *finish_command(struct target_spec *spec, int signal_fd, struct error *err)
{
	struct launch *launch = &spec->launch;

	if (spec->kind != TARGET_COMMAND || !launch->pid || launch->gate >= 0)
		return err;
	if (!err && !proc_has_ended(launch->pid)) {
		say("Ending the command.");
		launch_end(launch);
		return NULL;
	}
	if (err && !proc_has_ended(launch->pid))
		warn("The recording has failed. Waiting for the command to end.");
	int code = launch_wait(launch, signal_fd);
	return err ?: code ? error_with(code, "%s", "") : NULL;
}
