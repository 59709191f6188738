#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/recording.h"
#include "record/expose.h"

#define POLL_INTERVAL_MS 50

static struct error *spawn(const struct arguments *arguments, pid_t *ret)
{
	auto_vec VEC(char *) argv = { 0 };
	posix_spawnattr_t attributes;
	sigset_t none, ignored;

	vec_each(word, &arguments->operands)
		vec_push(&argv, (char *)*word);
	vec_push(&argv, NULL);
	sigemptyset(&none);
	sigemptyset(&ignored);
	sigaddset(&ignored, SIGPIPE);
	sigaddset(&ignored, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &ignored);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	int errnum = posix_spawnp(ret, argv.at[0], NULL, &attributes, argv.at, environ);
	posix_spawnattr_destroy(&attributes);
	return errnum ? error_status(error_errno(errnum, "cannot run %s", argv.at[0]),
				     STATUS_ARGUMENT) :
			NULL;
}

/*
 * Waits for a signal, the target's exit or the deadline. If there is a command (`child`), it passes
 * each of those on to the command as a signal, and waits for the command's exit instead.
 */
static struct error *wait_for_end(const struct target *target, int signal_fd, pid_t child,
				  uint64_t deadline)
{
	bool interrupted = false;

	for (int status;; poll(&(struct pollfd){ signal_fd, POLLIN, 0 }, 1, POLL_INTERVAL_MS)) {
		struct signalfd_siginfo signal;
		bool signalled = read(signal_fd, &signal, sizeof(signal)) > 0;
		bool over = target_has_ended(target) || clock_now() >= deadline;
		if (!child && (signalled || over))
			return NULL;
		if (child && waitpid(child, &status, WNOHANG) == child) {
			int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
			return !code || (interrupted && code == 128 + SIGINT) ?
				       NULL :
				       error_with(code, "the command ended with status %d", code);
		}
		/* A terminal has sent its signal to the command already. */
		if (signalled && signal.ssi_code != SI_KERNEL)
			kill(child, (int)signal.ssi_signo);
		else if (over && !interrupted)
			kill(child, SIGINT);
		interrupted |= over || signalled;
	}
}

static struct error *expose(const struct arguments *arguments, const struct record_config *config,
			    const struct target *target, uint64_t duration)
{
	__attribute__((cleanup(expose_stop))) struct expose_session exposure = { .session.socket =
											 -1 };
	auto_close int signal_fd = catch_signals();
	pid_t child = 0;

	TRY(expose_start(&exposure, config, target));
	vec_each(tracepoint, &exposure.tracepoints)
		printf("user_events:%s\n", tracepoint->name);
	fflush(stdout);
	warn(USER_EVENTS_WARNING);
	if (arguments->operands.len)
		TRY(spawn(arguments, &child));
	else
		say("Exposing process %d. Press Ctrl+C to stop.", target->pid);
	return wait_for_end(target, signal_fd, child,
			    duration ? clock_now() + duration : UINT64_MAX);
}

static struct error *run(const struct arguments *arguments)
{
	__attribute__((cleanup(record_config_deinit))) struct record_config config;
	const char *duration_text = arguments_get(arguments, "duration");
	uint64_t duration = 0;
	struct target target;
	pid_t pid = 0;

	record_config_init(&config);
	config.exposed = true;
	if (duration_text)
		TRY(duration_parse(duration_text, &duration));
	TRY(make_record_config(arguments, "expose", "dotnet-common", &config));
	if (config.request_tracing.enabled_by)
		return error_with(STATUS_ARGUMENT, "only dntrace itself can record requests");
	if (!config.providers.len)
		return error_with(STATUS_ARGUMENT, "these options enable no provider");
	config.transport = TRANSPORT_USER_EVENTS;
	TRY(choose_process(arguments, &pid));
	struct error *err = target_open(pid, &target)			      ?:
				    target_find_runtime(&target, false, NULL) ?:
				    expose(arguments, &config, &target, duration);
	target_close(&target);
	return err;
}

static const struct option_spec options[] = {
	{ .help = "The process" },
	PROCESS_OPTIONS,
	{ .help = "What to expose (default: --profile dotnet-common)" },
	PROVIDER_OPTIONS,
	TRACEPOINTS_OPTION,
	{ .name = "duration", .value = "TIME", .help = "Stop after this long: 30s, 5m, hh:mm:ss" },
	{ 0 },
};

const struct command expose_command = {
	.name = "expose",
	.operands = "(-p PID | -n NAME) [OPTION...] [-- COMMAND...]",
	.summary = "Turn a runtime's events into tracepoints, for perf or bpftrace",
	.options = options,
	.epilogue = "Example:\n  dntrace expose -p 4120 --providers Orders -- perf record -e "
		    "user_events:Orders -p 4120\n",
	.run = run,
};
