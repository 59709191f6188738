/*
 * launch.h - start a command that is recorded from its first instruction.
 *
 * Every runtime that the command starts is suspended until we resume it, so that no event comes
 * before our sessions. That takes one environment variable, SUSPEND_VARIABLE in discovery.h. The
 * command inherits everything else unchanged.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct launch {
	pid_t pid; /* The child, or 0 once it has been waited for. */
	const char *program;
	char mark[16];	  /* The command's value of SUSPEND_VARIABLE. */
	bool runs_freely; /* If this is set before the release, the command does not get the
			     variable. */
	int gate; /* The socket on which the child waits for launch_release(); -1 afterwards. */
};

/*
 * Forks a child that waits for launch_release(). Call it before starting threads or changing
 * signals and limits. With `takes_stdout`, the command's standard output goes to standard error.
 */
struct error *launch_prepare(struct launch *launch, char *const *argv, bool takes_stdout);
/* Lets the child run the command, and fails if it cannot. */
struct error *launch_release(struct launch *launch);
/*
 * Waits for the command, and forwards the signals from `signal_fd` to it. Returns its exit code as
 * a shell would.
 */
int launch_wait(struct launch *launch, int signal_fd);
/* Ends the command: with SIGTERM, and after some seconds with SIGKILL. */
void launch_end(struct launch *launch);
/* Passes a signal on, unless a terminal has sent it to the command as well. */
void launch_forward_signal(const struct launch *launch, int number, bool from_terminal);
/* Disposes of a child that was never released. */
void launch_cancel(struct launch *launch);
