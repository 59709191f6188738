#include "base/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static void list_numbers(const char *path, pid_list *out)
{
	DIR *dir = opendir(path);

	out->len = 0;
	if (!dir)
		return;
	for (struct dirent *entry; (entry = readdir(dir));) {
		uint64_t id;
		if (text_to_u64(entry->d_name, 10, &id))
			vec_push(out, (pid_t)id);
	}
	closedir(dir);
}

void proc_list(pid_list *out)
{
	list_numbers("/proc", out);
}

void proc_threads(pid_t pid, pid_list *out)
{
	auto_free char *path = xasprintf("/proc/%d/task", pid);
	list_numbers(path, out);
}

void proc_descriptors(pid_t pid, pid_list *out)
{
	auto_free char *path = xasprintf("/proc/%d/fd", pid);
	list_numbers(path, out);
}

void proc_close_all_but(int kept)
{
	auto_vec pid_list fds = { 0 };

	list_numbers("/proc/self/fd", &fds);
	vec_each(fd, &fds) {
		if (*fd != kept)
			close(*fd);
	}
}

bool proc_stat(pid_t pid, struct proc_stat *ret)
{
	auto_free char *text = file_text("/proc/%d/stat", pid);
	/* The second field is the name, which may hold anything. */
	char *rest = text ? strrchr(text, ')') : NULL;

	for (int field = 2; rest; field++) {
		const char *value = strsep(&rest, " ");
		if (field == 3)
			ret->state = *value;
		if (field == 22)
			ret->start_ticks = strtoul(value, NULL, 10);
		if (field == 26) /* startcode */
			ret->program = strtoul(value, NULL, 10);
		if (field == 28) { /* startstack */
			ret->program += strtoul(value, NULL, 10);
			return true;
		}
	}
	return false;
}

bool proc_has_ended(pid_t pid)
{
	auto_close int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct proc_stat stat;

	if (fd >= 0)
		return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) > 0;
	if (errno == ESRCH || (kill(pid, 0) < 0 && errno == ESRCH))
		return true;
	/* Linux before 5.3 has no pidfd. The main thread can be a zombie while others run. */
	return proc_stat(pid, &stat) && stat.state == 'Z' &&
	       proc_status_number(pid, pid, "Threads") <= 1;
}

uint64_t proc_age(const struct proc_stat *stat)
{
	uint64_t now = clock_read(CLOCK_BOOTTIME);
	uint64_t start = stat->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));

	return now > start ? now - start : 0;
}

long proc_status_number(pid_t pid, pid_t tid, const char *key)
{
	auto_free char *text = file_text("/proc/%d/task/%d/status", pid, tid);

	for (char *rest = text, *line; (line = text_next_item(&rest, "\n"));) {
		const char *tab = strrchr(line, '\t');
		if (tab && text_starts(line, key) && line[strlen(key)] == ':')
			return strtol(tab, NULL, 10);
	}
	return -1;
}

static int64_t namespace_clock_offset(pid_t pid)
{
	auto_free char *text = file_text("/proc/%d/timens_offsets", pid);
	char *at = text ? strstr(text, "monotonic") : NULL;

	if (!at)
		return 0;
	int64_t seconds = strtol(at + strlen("monotonic"), &at, 10);
	return seconds * (int64_t)SECOND + strtol(at, NULL, 10);
}

int64_t proc_clock_offset(pid_t pid)
{
	return namespace_clock_offset(pid) - namespace_clock_offset(getpid());
}

bool proc_is_nested(void)
{
	auto_free char *namespace = proc_link(getpid(), "ns/pid");
	return namespace && strcmp(namespace, "pid:[4026531836]") != 0; /* fixed by the kernel */
}

bool proc_shares_namespace(pid_t pid, const char *kind)
{
	auto_free char *name = xasprintf("ns/%s", kind);
	auto_free char *theirs = proc_link(pid, name);
	auto_free char *ours = proc_link(getpid(), name);

	return !theirs || !ours || strcmp(theirs, ours) == 0;
}

int proc_open_root(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/root", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool proc_mappings(pid_t pid, void (*visit)(void *context, const struct proc_mapping *),
		   void *context)
{
	auto_free char *text = file_text("/proc/%d/maps", pid);

	for (char *rest = text, *line; (line = text_next_item(&rest, "\n"));) {
		const char *column[6]; /* start, end, permissions, offset, device, inode */
		for (size_t i = 0; i < ARRAY_SIZE(column); i++)
			column[i] = strsep(&line, i ? " " : "-") ?: "";
		struct proc_mapping mapping = {
			.start = strtoul(column[0], NULL, 16),
			.end = strtoul(column[1], NULL, 16),
			.executable = strchr(column[2], 'x'),
			.offset = strtoul(column[3], NULL, 16),
			.inode = strtoul(column[5], NULL, 10),
			.path = line ? text_trim(line) : "",
		};
		visit(context, &mapping);
	}
	return text;
}

char *proc_thread_name(pid_t pid, pid_t tid)
{
	char *name = file_text("/proc/%d/task/%d/comm", pid, tid);

	if (name && *name)
		name[strlen(name) - 1] = '\0';
	return name;
}

char *proc_link(pid_t pid, const char *name)
{
	auto_free char *path = xasprintf("/proc/%d/%s", pid, name);
	char target[PATH_MAX];
	ssize_t len = readlink(path, target, sizeof(target));

	return len < 0 ? NULL : xstrndup(target, len);
}

static bool read_strings(pid_t pid, const char *name, struct buf *out)
{
	auto_free char *path = xasprintf("/proc/%d/%s", pid, name);
	return file_read(path, 16 * MIB, out) == 0;
}

char *proc_variable(pid_t pid, const char *name)
{
	auto_vec struct buf strings = { 0 };

	read_strings(pid, "environ", &strings);
	for (struct cursor c = cursor_over(strings.at, strings.len); cursor_left(&c);) {
		const char *entry = cursor_string(&c);
		if (text_starts(entry, name) && entry[strlen(name)] == '=')
			return xstrdup(entry + strlen(name) + 1);
	}
	return NULL;
}

char *proc_command_line(pid_t pid, char separator)
{
	auto_vec struct buf strings = { 0 };

	if (!read_strings(pid, "cmdline", &strings))
		return NULL;
	for (size_t i = 0; i + 1 < strings.len; i++) {
		if (!strings.at[i])
			strings.at[i] = separator;
	}
	return xstrdup(buf_string(&strings));
}
