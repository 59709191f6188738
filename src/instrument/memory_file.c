#include "instrument/memory_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

int probes_memory_create(const char *name)
{
	uint32_t version = PROBES_VERSION;
	struct rlimit file_size;

	/* Exceeding this limit would end the process with SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
	    file_size.rlim_cur < sizeof(struct probes_memory)) {
		errno = EFBIG;
		return -1;
	}

	/* The oldest C libraries that .NET runs on lack memfd_create(). */
	auto_close int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, sizeof(struct probes_memory)) < 0 ||
	    fcntl(fd, F_ADD_SEALS, SEALS) < 0 || pwrite(fd, &version, sizeof(version), 0) < 0)
		return -1;
	return take_fd(&fd);
}

struct probes_memory *probes_memory_map(int fd)
{
	uint32_t version = 0;

	if (pread(fd, &version, sizeof(version), 0) < 0 || version != PROBES_VERSION ||
	    (fcntl(fd, F_GET_SEALS) & (SEALS | INT32_MIN)) != SEALS ||
	    lseek(fd, 0, SEEK_END) != sizeof(struct probes_memory)) {
		errno = EPROTO;
		return NULL;
	}

	void *memory =
		mmap(NULL, sizeof(struct probes_memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, sizeof(struct probes_memory), MADV_DONTDUMP);
	return memory;
}

bool probes_memory_is_locked(int fd, pid_t *holder)
{
	struct flock lock = { .l_type = F_WRLCK };
	bool is_locked = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

	*holder = is_locked ? MAX(lock.l_pid, 0) : 0;
	return is_locked;
}
