#include "kernel/proc_stack.h"

#include <fcntl.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"

#define ZERO_BLOCK 256

/* The `syscall` file ends with the stack and instruction pointers, unless it says "running". */
static bool read_registers(pid_t pid, pid_t tid, struct raw_stack *stack)
{
	auto_free char *line = file_text("/proc/%d/task/%d/syscall", pid, tid);

	stack->ip = stack->sp = 0;
	for (char *rest = line, *word; (word = text_next_item(&rest, " "));) {
		stack->sp = stack->ip;
		stack->ip = strtoul(word, NULL, 16);
	}
	return stack->sp && stack->ip;
}

uint64_t waiting_thread_progress(pid_t pid, pid_t tid)
{
	/* The fields are the time on a CPU, the time waiting for one, and the timeslices run. */
	auto_free char *line = file_text("/proc/%d/task/%d/schedstat", pid, tid);
	const char *timeslices = line ? strrchr(line, ' ') : NULL;

	return (timeslices ? strtoul(timeslices, NULL, 10) : 0) ?:
		       (uint64_t)proc_status_number(pid, tid, "voluntary_ctxt_switches");
}

/*
 * Returns the length of a copy without the zeros at its end. A copy of a shallow stack runs on into
 * the guard page and the unused part of the next thread's stack, which are most of it.
 */
static size_t used_length(const uint8_t *copy, size_t len)
{
	static const uint8_t zeros[ZERO_BLOCK];
	size_t used = len;

	while (used >= ZERO_BLOCK && memcmp(copy + used - ZERO_BLOCK, zeros, ZERO_BLOCK) == 0)
		used -= ZERO_BLOCK;
	/* One block stays, because the outermost frame may end with zeros. */
	return MIN(used + ZERO_BLOCK, len);
}

static void read_stack(pid_t pid, pid_t tid, size_t copy_size, struct waiting_thread *thread)
{
	auto_free char *path = xasprintf("/proc/%d/mem", pid);
	auto_close int memory = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t progress = waiting_thread_progress(pid, tid);
	struct raw_stack *stack = &thread->stack, again;

	if (!read_registers(pid, tid, stack))
		return;
	uint64_t *leaf = thread->storage = xmalloc(sizeof(*leaf) + copy_size);
	uint8_t *copy = (uint8_t *)(leaf + 1);
	ssize_t len = pread(memory, copy, copy_size, (off_t)stack->sp);
	/* The copy is valid if the thread is still blocked and has not been scheduled since. */
	if (len <= 0 || !read_registers(pid, tid, &again) || again.sp != stack->sp ||
	    progress != waiting_thread_progress(pid, tid))
		return;
	*leaf = stack->ip;
	stack->user = (struct address_list){ leaf, 1 };
	stack->copy = cursor_over(copy, used_length(copy, len));
	stack->has_registers = stack->only_ip_and_sp = true;
}

bool waiting_thread_read(pid_t pid, pid_t tid, size_t copy_size, struct waiting_thread *ret)
{
	struct proc_stat stat;

	*ret = (struct waiting_thread){ .time = clock_now() };
	/* /proc/TID is hidden from listings, but it is there. */
	if (!proc_stat(tid, &stat) || strchr("RZX", stat.state))
		return false;
	ret->channel = file_text("/proc/%d/task/%d/wchan", pid, tid);
	if (ret->channel && strlen(ret->channel) < 2) { /* "0" means unknown. */
		free(ret->channel);
		ret->channel = NULL;
	}
	if (copy_size)
		read_stack(pid, tid, copy_size, ret);
	return true;
}

void waiting_thread_deinit(struct waiting_thread *thread)
{
	free(thread->channel);
	free(thread->storage);
}

/* A line of the file is as in "[<0>] futex_wait+0x79/0x120". */
char *waiting_thread_kernel_stack(pid_t pid, pid_t tid)
{
	auto_free char *text = file_text("/proc/%d/task/%d/stack", pid, tid);
	struct buf names = { 0 };

	for (char *rest = text, *line; (line = text_next_item(&rest, "\n"));) {
		strsep(&line, " ");
		if (line)
			buf_printf(&names, "%.*s\n", (int)strcspn(line, "+"), line);
	}
	return names.len ? buf_string(&names) : NULL;
}
