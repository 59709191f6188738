#include "instrument/library.h"

#include <errno.h>
#include <sys/mman.h>

#include "corprof/interfaces.h"
#include "diagnostics/profiler.h"
#include "instrument/shared_memory.h"

#define LIBRARY_NAME "libdntrace-profiler.so"
#define ATTACH_TIME (30 * SECOND)

__asm__(".pushsection .rodata\n"
	"library_start: .incbin \"" LIBRARY_NAME "\"\n"
	"library_end:\n"
	".popsection");
extern const char library_start[] __attribute__((visibility("hidden")));
extern const char library_end[] __attribute__((visibility("hidden")));

/* Describes the library, as a memfd that the caller closes. */
static struct error *unpack(struct profiler *profiler, int *fd)
{
	ssize_t size = (ssize_t)((uintptr_t)library_end - (uintptr_t)library_start);

	*profiler = (struct profiler){ .library = LIBRARY_NAME, .timeout = ATTACH_TIME };
	memcpy(profiler->clsid, &(struct guid)PROBES_CLASS_ID, sizeof(profiler->clsid));
	*fd = memfd_create(LIBRARY_NAME, MFD_CLOEXEC);
	return *fd < 0 || write(*fd, library_start, size) != size ?
		       error_errno(errno, "cannot unpack the profiler library") :
		       NULL;
}

struct error *library_attach(const struct runtime *runtime)
{
	struct profiler profiler;
	auto_close int fd = -1;

	TRY(unpack(&profiler, &fd));
	return profiler_attach_copy(&profiler, runtime, fd);
}

struct error *library_set_environment(int *library_fd)
{
	auto_free char *other = profiler_in_environment(getpid());
	struct profiler profiler;

	if (other)
		return error_remedy(
			error_with(STATUS_TRACING,
				   "the environment gives the command's profiler slot to %s",
				   other),
			"run the command with CORECLR_ENABLE_PROFILING=0");
	TRY(unpack(&profiler, library_fd));

	auto_free char *path = xasprintf("/proc/%d/fd/%d", getpid(), *library_fd);

	profiler_put_variables(&profiler, path);
	return NULL;
}
