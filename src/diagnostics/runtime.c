#include "diagnostics/runtime.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_helper.h"
#include "base/log.h"
#include "base/proc.h"
#include "base/target_file.h"
#include "base/text.h"

#define MAX_CANDIDATES 64
#define SCAN_PATIENCE SECOND
/* The patience while another call is stuck, so that several hangs do not add up to much. */
#define SHORT_SCAN_PATIENCE (250 * MILLISECOND)

/* What the helper process needs to search a temporary directory. */
struct socket_search {
	char directory[PATH_MAX];
	char prefix[64];
	uint64_t start_ticks;
	bool accepts_any_start;
};
_Static_assert(sizeof(struct socket_search) <= FILE_CALL_ARGUMENT_SIZE, "it has to fit in a call");

static void add_if_socket(int directory, const char *name, fd_list *out)
{
	auto_close int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISSOCK(st.st_mode))
		vec_push(out, take_fd(&fd));
}

static char *temporary_directory(pid_t pid)
{
	auto_free char *chosen = proc_variable(pid, "TMPDIR");

	if (!chosen || !*chosen)
		return xstrdup("/tmp");
	if (*chosen == '/')
		return xstrdup(chosen);
	auto_free char *base = proc_link(pid, "cwd");
	return xasprintf("%s/%s", base ?: "", chosen);
}

static int64_t search_directory(const int *root, const void *argument, fd_list *out)
{
	const struct socket_search *search = argument;
	auto_close int directory = file_locate_in_root(*root, search->directory);
	auto_free char *expected = xasprintf("%s%lu-socket", search->prefix, search->start_ticks);
	auto_free char *without_proc = xasprintf("%s0-socket", search->prefix);

	if (directory < 0)
		return -ENOTDIR;
	add_if_socket(directory, expected, out);
	bool is_expected = out->len;
	add_if_socket(directory, without_proc, out);
	if (is_expected)
		return 0;
	int listing = search->accepts_any_start ?
			      openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) :
			      -1;
	DIR *dir = listing < 0 ? NULL : fdopendir(listing);
	if (!dir)
		return -ENOENT;
	for (struct dirent *entry; out->len < MAX_CANDIDATES && (entry = readdir(dir));) {
		if (text_starts(entry->d_name, search->prefix) &&
		    text_ends(entry->d_name, "-socket"))
			add_if_socket(directory, entry->d_name, out);
	}
	closedir(dir);
	return -ENOENT;
}

/*
 * Appends O_PATH descriptors of the files that may be the process's diagnostics socket. Discovery
 * calls this for every process on each scan, so it passes true for `is_scan`, which logs nothing
 * and waits less.
 *
 * A socket's name holds the pid and start time as the process sees them. In another time namespace
 * that start time differs from ours, so any is accepted, and the peer check tells which socket is
 * alive.
 */
static struct error *find_sockets(pid_t pid, bool is_scan, fd_list *out)
{
	auto_close int root = proc_open_root(pid);
	struct proc_stat stat;

	if (root < 0 || !proc_stat(pid, &stat))
		return error_errno(errno == ENOENT ? ESRCH : errno,
				   "cannot access the process's files");
	auto_free char *path = temporary_directory(pid);
	auto_free char *warning =
		xasprintf("%s, the temporary directory of process %d, does not answer. A .NET "
			  "process that has its diagnostics socket there cannot be reached.",
			  path, pid);
	long inner_pid = proc_status_number(pid, pid, "NSpid");
	struct socket_search search = { .start_ticks = stat.start_ticks,
					.accepts_any_start = !proc_shares_namespace(pid, "time") ||
							     (!proc_shares_namespace(pid, "pid") &&
							      runtime_is_loaded(pid)) };
	struct file_call call = { .function = search_directory,
				  .fds = { root },
				  .fd_count = 1,
				  .argument = &search,
				  .size = sizeof(search),
				  .patience = !is_scan			? IPC_FILE_PATIENCE :
					      file_helper_stuck_count() ? SHORT_SCAN_PATIENCE :
									  SCAN_PATIENCE,
				  .warning = is_scan ? warning : NULL };
	snprintf(search.directory, sizeof(search.directory), "%s", path);
	snprintf(search.prefix, sizeof(search.prefix), "dotnet-diagnostic-%ld-",
		 inner_pid > 0 ? inner_pid : pid);
	target_file_key(root, search.directory, call.key);
	int64_t result = file_helper_call(&call, out);
	if (result == -ETIMEDOUT)
		return error_remedy(
			error_errno(ETIME, "its temporary directory %s does not answer", path),
			HUNG_FILE_REMEDY);
	if (!is_scan)
		log_debug(DEBUG_ATTACH, "process %d: %s/%s%lu-socket is %s", pid, path,
			  search.prefix, search.start_ticks,
			  !result	     ? "a socket" :
			  result == -ENOTDIR ? "in a directory that cannot be opened" :
					       "missing, or not a socket");
	return NULL;
}

bool runtime_has_socket(pid_t pid)
{
	auto_close_all fd_list sockets = { 0 };
	struct error *err = find_sockets(pid, true, &sockets);
	bool is_unknown = err && err->errnum == ETIME;

	error_free(err);
	return sockets.len || (is_unknown && runtime_is_loaded(pid));
}

bool runtime_owns_file(const char *path)
{
	return strstr(path, "/libcoreclr.so") || text_starts(path, "/memfd:doublemapper");
}

static void note_runtime(void *found, const struct proc_mapping *mapping)
{
	if (runtime_owns_file(mapping->path) || strstr(mapping->path, "/libhostfxr.so"))
		*(bool *)found = true;
}

bool runtime_is_loaded(pid_t pid)
{
	bool found = false;

	proc_mappings(pid, note_runtime, &found);
	return found;
}

static void note_assembly(void *found, const struct proc_mapping *mapping)
{
	if (strstr(mapping->path, ".dll") && !strstr(mapping->path, "/System.Private.CoreLib."))
		*(bool *)found = true;
}

/* The entry assembly does not tell the stage: .NET 10 has it from its host before it starts. */
enum runtime_stage runtime_stage(pid_t pid)
{
	auto_vec pid_list tids = { 0 };
	bool has_assembly = false;
	struct proc_stat stat;

	proc_mappings(pid, note_assembly, &has_assembly);
	if (has_assembly)
		return RUNTIME_STARTED;
	/* A single-file app maps no other files. */
	proc_threads(pid, &tids);
	vec_each(tid, &tids) {
		auto_free char *name = proc_thread_name(pid, *tid);
		if (name && strcmp(name, ".NET Finalizer") == 0)
			return proc_stat(*tid, &stat) && proc_age(&stat) > RUNTIME_START_UP ?
				       RUNTIME_STARTED :
				       RUNTIME_STARTING;
	}
	return RUNTIME_UNBORN;
}

/* The shared framework lies in a directory named after its version. */
static void note_version(void *version, const struct proc_mapping *mapping)
{
	static const char framework[] = "/Microsoft.NETCore.App/";
	const char *at = strstr(mapping->path, framework);

	if (!at || !text_ends(at, "/libcoreclr.so"))
		return;
	at += strlen(framework);
	free(*(char **)version);
	*(char **)version = xstrndup(at, strcspn(at, "/"));
}

char *runtime_version_on_disk(pid_t pid)
{
	char *version = NULL;

	proc_mappings(pid, note_version, &version);
	return version;
}

struct error *runtime_identify(struct runtime *runtime)
{
	auto_vec struct buf reply = { 0 };
	struct error *err = ipc_call(&runtime->server, IPC_PROCESS_INFO_2, &reply,
				     clock_now() + RUNTIME_ANSWER_TIME);

	/* The runtime refuses before .NET 6, and if its command line is too long for the reply. */
	if (err && err->errnum != ENOSYS && err->errnum != ECANCELED)
		return err;
	struct cursor c = cursor_at(cursor_over(reply.at, reply.len), 24); /* past pid and cookie */
	runtime->inner_pid = err ? 0 : (pid_t)(cursor_peek(c, 0, 4) & INT32_MAX);
	for (int i = 0; i < 3; i++)
		free(ipc_read_string(&c)); /* command line, system, architecture */
	runtime->entry_assembly = ipc_read_string(&c);
	runtime->version = ipc_read_string(&c);
	if (!err && c.failed)
		return error_new("the runtime's reply to ProcessInfo2 is malformed");
	if (err) {
		auto_free char *on_disk = runtime_version_on_disk(runtime->server.pid);
		replace_string(&runtime->version, on_disk ?: "of unknown version");
		error_free(err);
	}
	runtime->version[strcspn(runtime->version, "+/")] = '\0';
	runtime->major = (int)strtol(runtime->version, NULL, 10) ?: INT_MAX;
	log_debug(DEBUG_ATTACH, "process %d runs '%s' on .NET %s", runtime->server.pid,
		  runtime->entry_assembly, runtime->version);
	return NULL;
}

struct error *runtime_resume(const struct runtime *runtime)
{
	auto_vec struct buf message = { 0 };
	return ipc_call(&runtime->server, IPC_RESUME_RUNTIME, &message,
			clock_now() + RUNTIME_ANSWER_TIME);
}

/*
 * From .NET 11, the runtime answers the start of a session before it has enabled the EventSources.
 * It handles one command at a time, so the answer to another command shows that it is done.
 */
struct error *runtime_await_sessions(const struct runtime *runtime)
{
	auto_vec struct buf message = { 0 };

	if (runtime->major < 11)
		return NULL;
	return ipc_call(&runtime->server, IPC_PROCESS_INFO_2, &message,
			clock_now() + RUNTIME_ANSWER_TIME);
}

struct error *runtime_open(pid_t pid, const _Atomic uint64_t *give_up_at, struct runtime *ret)
{
	auto_close_all fd_list sockets = { 0 };
	struct proc_stat stat;

	*ret = (struct runtime){ .server = { .pid = pid, .socket = -1, .give_up_at = give_up_at } };
	TRY(log_failure(DEBUG_ATTACH, find_sockets(pid, false, &sockets), "process %d", pid));
	if (sockets.len && proc_stat(pid, &stat) && (stat.state == 'T' || stat.state == 't'))
		return error_remedy(error_new("it is stopped, so its runtime cannot answer"),
				    "continue it with 'kill -CONT %d', or in its debugger", pid);
	vec_each(socket, &sockets) {
		ret->server.socket = take_fd(socket);
		struct error *err = log_failure(DEBUG_ATTACH, runtime_identify(ret),
						"process %d does not identify itself", pid);
		if (err)
			runtime_close(ret);
		if (!err || err->errnum != ECONNREFUSED)
			return err;
		error_free(err);
	}
	return error_errno(ENOENT, "it has no diagnostics socket");
}

void runtime_close(struct runtime *runtime)
{
	close_if_open(&runtime->server.socket);
	free(runtime->version);
	free(runtime->entry_assembly);
	runtime->version = runtime->entry_assembly = NULL;
}

char *runtime_program_name(pid_t pid)
{
	auto_free char *arguments = proc_command_line(pid, '\n');
	char *rest = arguments;
	const char *program = text_basename(text_next_item(&rest, "\n") ?: "");

	for (const char *argument;
	     strcmp(program, "dotnet") == 0 && (argument = text_next_item(&rest, "\n"));) {
		const char *file = text_basename(argument);
		if (text_ends(file, ".dll"))
			return xstrndup(file, strlen(file) - strlen(".dll"));
	}
	return xstrdup(program);
}

char *runtime_service_name(pid_t pid)
{
	static const char key[] = "service.name=";
	auto_free char *name = proc_variable(pid, "OTEL_SERVICE_NAME");

	if (name && *name)
		return xstrdup(name);
	auto_free char *attributes = proc_variable(pid, "OTEL_RESOURCE_ATTRIBUTES");
	for (char *rest = attributes, *item; (item = text_next_item(&rest, ","));) {
		if (text_starts(item, key))
			return xstrdup(item + strlen(key));
	}
	return NULL;
}

bool runtime_has_name(pid_t pid, const char *name)
{
	auto_free char *process = proc_thread_name(pid, pid);
	auto_free char *program = runtime_program_name(pid);
	auto_free char *assembly = xasprintf("%s.dll", program);

	return strcmp(process ?: "", name) == 0 || strcmp(program, name) == 0 ||
	       strcmp(assembly, name) == 0;
}

struct error *runtime_find_by_name(const char *name, pid_t *ret)
{
	auto_vec pid_list pids = { 0 };
	auto_vec struct buf found = { 0 };
	int count = 0;

	proc_list(&pids);
	vec_each(pid, &pids) {
		if (runtime_has_name(*pid, name) && runtime_has_socket(*pid)) {
			buf_printf(&found, "%s%d", count++ ? ", " : "", *pid);
			*ret = *pid;
		}
	}
	if (!count)
		return error_remedy(
			error_with(STATUS_ARGUMENT, "no .NET process is named '%s'", name),
			"give its process id with -p; another user's process needs root");
	if (count > 1)
		return error_remedy(error_with(STATUS_ARGUMENT,
					       "%d .NET processes are named '%s': %s", count, name,
					       buf_string(&found)),
				    "choose one with -p");
	return NULL;
}
