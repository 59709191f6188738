#include "record/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "diagnostics/discovery.h"

#define POLL_INTERVAL_MS 10
#define TERMINATION_TIME (10 * SECOND)
#define CANNOT_RUN 127

static _Noreturn void run_child(const struct launch *launch, int gate, char *const *argv,
				bool takes_stdout)
{
	bool runs_freely;

	if (read(gate, &runs_freely, 1) != 1)
		_exit(CANNOT_RUN);
	if (takes_stdout)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (!runs_freely)
		setenv(SUSPEND_VARIABLE, launch->mark, true);
	execvp(argv[0], argv);
	send(gate, &(int){ errno }, sizeof(int), MSG_NOSIGNAL);
	_exit(CANNOT_RUN);
}

struct error *launch_prepare(struct launch *launch, char *const *argv, bool takes_stdout)
{
	int ends[2];

	*launch = (struct launch){ .program = argv[0], .gate = -1 };
	/* Runtimes differ on whether the value is decimal or hex; these digits suit both. */
	snprintf(launch->mark, sizeof(launch->mark), "%lu",
		 10000000 + (clock_read(CLOCK_REALTIME) + getpid()) % 60000000);
	/* We may have inherited an ignored SIGCHLD, which would lose the command's exit code. */
	signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(errno, "cannot create a socket");
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(errno, "cannot start a process");
	if (pid == 0) {
		close(ours);
		run_child(launch, theirs, argv, takes_stdout);
	}
	launch->pid = pid;
	launch->gate = take_fd(&ours);
	return NULL;
}

struct error *launch_release(struct launch *launch)
{
	auto_close int gate = take_fd(&launch->gate);
	int errnum = 0;

	if (send(gate, &launch->runs_freely, 1, MSG_NOSIGNAL) == 1 &&
	    read(gate, &errnum, sizeof(errnum)) <= 0)
		return NULL;
	waitpid(launch->pid, NULL, 0);
	launch->pid = 0;
	return error_status(error_errno(errnum, "cannot run %s", launch->program), STATUS_ARGUMENT);
}

void launch_forward_signal(const struct launch *launch, int number, bool from_terminal)
{
	if (launch->pid && !from_terminal)
		kill(launch->pid, number);
}

int launch_wait(struct launch *launch, int signal_fd)
{
	int status = 0;

	while (launch->pid && waitpid(launch->pid, &status, WNOHANG) == 0) {
		struct signalfd_siginfo info;
		if (poll(&(struct pollfd){ signal_fd, POLLIN, 0 }, 1, POLL_INTERVAL_MS) > 0 &&
		    read(signal_fd, &info, sizeof(info)) > 0)
			launch_forward_signal(launch, (int)info.ssi_signo,
					      info.ssi_code == SI_KERNEL);
	}
	launch->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void launch_end(struct launch *launch)
{
	uint64_t deadline = clock_now() + TERMINATION_TIME;

	launch_forward_signal(launch, SIGTERM, false);
	while (launch->pid && !proc_has_ended(launch->pid) && clock_now() < deadline)
		poll(NULL, 0, POLL_INTERVAL_MS);
	launch_forward_signal(launch, SIGKILL, false);
	launch_wait(launch, -1);
}

void launch_cancel(struct launch *launch)
{
	if (!launch->pid || launch->gate < 0)
		return;
	close_if_open(&launch->gate);
	launch_wait(launch, -1);
}
