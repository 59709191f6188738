#include "cli/recording.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "record/profiles.h"
#include "runtime/runtime.h"

/* They stay blocked to the end, so that a second signal cannot cut the file short. */
int catch_signals(void)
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
	static const char *const others[] = { "process-id", "name",    "output", "duration",
					      "symbols",    "profile", "format" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		if (strcmp(name, others[i]) == 0)
			return false;
	}
	return true;
}

/* Profiles come first, so that the command line overrides their settings. */
struct error *make_plan(const struct arguments *arguments, const char *verb, const char *defaults,
			struct plan *plan)
{
	struct plan_scope scope = { .plan = plan };

	if (!arguments_get(arguments, "profile") && !arguments_get(arguments, "providers") &&
	    !arguments_get(arguments, "clrevents") && !arguments_get(arguments, "perf-events"))
		TRY(profiles_apply(plan, verb, defaults));
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "profile") == 0)
			TRY(profiles_apply(plan, verb, option->value));
	}
	vec_each(option, &arguments->options) {
		if (is_plan_option(option->name))
			TRY(plan_set(&scope, option->name, option->value));
	}
	TRY(plan_end_scope(&scope));
	if (scope.has_clr_level && !scope.clr_keywords)
		warn("--clreventlevel does nothing without --clrevents.");
	vec_each(route, &plan->routes) {
		bool enabled = false;
		vec_each(provider, &plan->providers)
			enabled |= strcasecmp(provider->name, route->provider) == 0;
		if (!enabled)
			warn("The tracepoints file describes %s, which is not enabled; add it to "
			     "--providers.",
			     route->provider);
	}
	if (!plan->wishes.len)
		return error_remedy(error_with(STATUS_ARGUMENT, "these options enable no events"),
				    "leave them out to get %s", defaults);
	return NULL;
}

struct error *choose_process(const struct arguments *arguments, pid_t *ret)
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
