/*
 * The profiler library of `dntrace instrument`: its start, and the thread that serves dntrace's
 * requests.
 *
 * The library is linked against no C library, and takes the functions of the one that the process
 * has. So the same file loads with musl, and with any version of glibc.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "corprof/com_object.h"
#include "instrument/memory_file.h"
#include "profiler/module.h"
#include "profiler/probes.h"
#include "profiler/rejit.h"

#define LOCK_CHECK_INTERVAL (200 * MILLISECOND)
#define STACK_SIZE MIB

struct channel {
	int fd;
	struct probes_memory *memory;
};

const struct guid profiler_class = PROBES_CLASS_ID;

static struct object *info;
static struct channel own, of_command;

/* Returns when `request` is no longer the latest, or when dntrace is gone. */
static void wait_while_wanted(struct channel channel, uint32_t request)
{
	pid_t holder;

	while (channel.memory->request == request && probes_memory_is_locked(channel.fd, &holder))
		syscall(SYS_futex, &channel.memory->request, FUTEX_WAIT, request,
			&(struct timespec){ .tv_nsec = LOCK_CHECK_INTERVAL });
}

static void *serve(void *unused)
{
	pid_t holder;

	prctl(PR_SET_NAME, "dntrace probes");
	CALL(info, InitializeCurrentThread);
	if (of_command.memory) {
		wait_while_wanted(of_command, 1);
		rejit_stop();
		of_command.memory->answered = of_command.memory->request;
		close(of_command.fd);
	}
	for (uint32_t request = 0;;) {
		while (own.memory->request == request)
			syscall(SYS_futex, &own.memory->request, FUTEX_WAIT, request, NULL);
		request = own.memory->request;

		bool adds_probes = request % 2 && probes_memory_is_locked(own.fd, &holder);

		if (adds_probes)
			rejit_start(own.memory, true);
		own.memory->answered = request;
		if (adds_probes) {
			wait_while_wanted(own, request);
			rejit_stop();
		}
	}
	return NULL;
}

/* The thread blocks all signals, which are the application's to handle. */
static bool start_thread(void)
{
	pthread_attr_t attributes;
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);

	bool has_started = pthread_create(&thread, &attributes, serve, NULL) == 0;

	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return has_started;
}

static hresult on_attach(struct object *self, struct object *runtime)
{
	hresult result = CALL(runtime, QueryInterface, &(struct guid)INFO_12, &info);

	if (result < 0 || runtime_major(info) < OLDEST_PROBED_RUNTIME)
		return E_CANCEL_ACTIVATION;
	result = CALL(info, SetEventMask, ENABLE_REJIT);
	if (result < 0)
		return result;
	own.fd = probes_memory_create(PROBES_MEMORY_NAME);
	own.memory = own.fd < 0 ? NULL : probes_memory_map(own.fd);
	if (!own.memory) {
		close_if_open(&own.fd);
		return E_OUTOFMEMORY;
	}
	rejit_init(info);
	return S_OK;
}

static hresult on_attached(struct object *self)
{
	probes_init(info);
	start_thread();
	return S_OK;
}

/* A process that starts after dntrace has stopped runs without the library. */
static hresult on_start_up(struct object *self, struct object *runtime)
{
	auto_close int fd = open(getenv(PROBES_MEMORY_VARIABLE) ?: "", O_RDWR | O_CLOEXEC);
	struct probes_memory *memory = fd < 0 ? NULL : probes_memory_map(fd);
	hresult result =
		memory && memory->request == 1 ? on_attach(self, runtime) : E_CANCEL_ACTIVATION;

	if (result < 0)
		return result;
	of_command = (struct channel){ take_fd(&fd), memory };
	probes_init(info);
	rejit_start(memory, false);
	if (!start_thread())
		rejit_stop();
	return S_OK;
}

void fill_in_callbacks(any_function table[CALLBACK_METHODS])
{
	table[Initialize] = (any_function)on_start_up;
	table[InitializeForAttach] = (any_function)on_attach;
	table[ProfilerAttachComplete] = (any_function)on_attached;
	fill_in_rejit_callbacks(table);
}
