/*
 * file_helper.h - use a file system that may hang, with a deadline.
 *
 * No system call can put a deadline on NFS or FUSE. Nor can a thread be left behind in one: while a
 * FUSE server sits on a request, the process that made it cannot even exit. So a helper process,
 * dntrace-files, makes the calls. One that gets stuck is left waiting, and another takes its place.
 *
 * All of this is safe on any thread.
 */
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/socket.h"

#define FILE_CALL_ARGUMENT_SIZE (4 * KIB + 256)
#define HUNG_FILE_REMEDY "look for a network or FUSE file system that does not answer"

typedef VEC(int) fd_list;

/*
 * It runs in the helper, where it must not print, and can rely on nothing but its parameters. It
 * borrows `fds`, appends any descriptors for the caller to `out`, and returns a number or -errno.
 */
typedef int64_t file_function(const int *fds, const void *argument, fd_list *out);

struct file_call {
	file_function *function;
	int fds[MAX_PASSED_FDS];
	size_t fd_count;
	const void *argument; /* It is copied, so it holds no pointers. */
	size_t size;	      /* At most FILE_CALL_ARGUMENT_SIZE. */
	/* It names what may hang. While a call is stuck, those with the same key fail at once. */
	uint64_t key[2];
	/* How long the helper may be blocked. Time in which it can run counts much less. */
	uint64_t patience;
	const char *warning; /* For file_helper_take_warning() if this call gets stuck, or NULL. */
};

/*
 * Returns the function's result, or -ETIMEDOUT. If no helper can be started, the function runs on
 * the calling thread.
 */
int64_t file_helper_call(const struct file_call *call, fd_list *out);
/* Returns how many calls are stuck. */
size_t file_helper_stuck_count(void);
/* Returns the oldest warning that has not been taken, or NULL. The caller frees it. */
char *file_helper_take_warning(void);

void fd_list_close(fd_list *fds);
#define auto_close_all __attribute__((cleanup(fd_list_close)))
