/* fuzz.h - what the libFuzzer targets share. tests/fuzz/run builds and runs them. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A file in memory with these contents. It is the same file at each call. */
static inline int file_with(const uint8_t *data, size_t size)
{
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", 0);
	if (ftruncate(fd, 0) < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

/* The caller frees it. */
static inline char *path_with(const uint8_t *data, size_t size)
{
	return xasprintf("/proc/self/fd/%d", file_with(data, size));
}
