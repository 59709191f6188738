#include "symbols/process_memory.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define REFRESH_INTERVAL (50 * MILLISECOND)
#define MAX_VIEWS 100000

static int open_memfd(pid_t pid)
{
	auto_vec pid_list fds = { 0 };
	struct stat st;

	proc_descriptors(pid, &fds);
	vec_each(fd, &fds) {
		auto_free char *name = xasprintf("fd/%d", *fd);
		auto_free char *target = proc_link(pid, name);
		if (!text_starts(target ?: "", JIT_MEMFD))
			continue;
		auto_free char *path = xasprintf("/proc/%d/%s", pid, name);
		return file_open_regular(open(path, O_PATH | O_CLOEXEC), &st);
	}
	return -1;
}

static void add_view(void *context, const struct proc_mapping *mapping)
{
	struct process_memory *fresh = context;

	if (text_starts(mapping->path, JIT_MEMFD))
		vec_push(&fresh->views,
			 (struct memfd_view){ mapping->start, mapping->end, mapping->offset });
}

/*
 * Rereads the memfd's views from /proc. Reserved address space is mapped too, so most later code
 * falls into views that are already known.
 */
static void refresh(struct process_memory *memory)
{
	struct process_memory fresh = { 0 };

	memory->refreshed_at = clock_now();
	proc_mappings(memory->pid, add_view, &fresh);
	if (!fresh.views.len) /* as after the process has ended */
		return;
	vec_free(&memory->views);
	memory->views = fresh.views;
	if (memory->memfd < 0)
		memory->memfd = open_memfd(memory->pid);
}

void process_memory_open(struct process_memory *memory, pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/mem", pid);

	*memory = (struct process_memory){ .pid = pid,
					   .mem = open(path, O_RDONLY | O_CLOEXEC),
					   .memfd = -1 };
	refresh(memory);
}

void process_memory_close(struct process_memory *memory)
{
	close_if_open(&memory->mem);
	close_if_open(&memory->memfd);
	vec_free(&memory->views);
}

static const struct memfd_view *view_at(const struct process_memory *memory, uint64_t address)
{
	size_t count = vec_count_at_most(&memory->views, address);
	const struct memfd_view *view = count ? &memory->views.at[count - 1] : NULL;

	return view && address < view->end ? view : NULL;
}

void process_memory_note_code(struct process_memory *memory, uint64_t address)
{
	if (!memory->views.len ||
	    (!view_at(memory, address) && clock_now() - memory->refreshed_at >= REFRESH_INTERVAL))
		refresh(memory);
}

void process_memory_add_view(struct process_memory *memory, struct memfd_view view)
{
	/* The kernel merges a new view with the unused end of the one before, so trim that off. */
	for (const struct memfd_view *known; (known = view_at(memory, view.start));
	     view.start = known->end)
		view.offset += known->end - view.start;
	if (!memory->views.len || memory->views.len >= MAX_VIEWS || view.start >= view.end)
		return;
	size_t place = vec_count_at_most(&memory->views, view.start);
	vec_push(&memory->views, view);
	memmove(&memory->views.at[place + 1], &memory->views.at[place],
		(memory->views.len - 1 - place) * sizeof(view));
	memory->views.at[place] = view;
}

static bool read_memfd(const struct process_memory *memory, uint64_t address, void *out, size_t len)
{
	const struct memfd_view *view = view_at(memory, address);
	return view && file_read_at(memory->memfd, out, len, view->offset + address - view->start);
}

bool process_memory_read(struct process_memory *memory, uint64_t address, void *out, size_t len)
{
	if (file_read_at(memory->mem, out, len, address) || read_memfd(memory, address, out, len))
		return true;
	if (!memory->pid || memory->mem >= 0 ||
	    clock_now() - memory->refreshed_at < REFRESH_INTERVAL)
		return false;
	refresh(memory);
	return read_memfd(memory, address, out, len);
}
