#include "diagnostics/profiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"

#define CANNOT_LOAD 0x8007007e
#define NO_ENTRY_POINT 0x8007007f
#define NO_SUCH_CLASS 0x80040111
#define SLOT_IS_TAKEN 0x8013136a
#define TRIAL_SECONDS 10

/* The index of each byte of a GUID's text. The first three groups are little-endian. */
static const uint8_t clsid_order[16] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };

static bool dash_comes_before(size_t byte)
{
	return byte >= 4 && byte <= 10 && byte % 2 == 0;
}

struct error *clsid_parse(const char *text, uint8_t ret[16])
{
	const char *at = text + (*text == '{');
	size_t byte = 0;

	for (; byte < 16 && (!dash_comes_before(byte) || *at++ == '-') &&
	       strspn(at, "0123456789abcdefABCDEF") >= 2;
	     at += 2)
		ret[clsid_order[byte++]] = strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
	if (byte == 16 && strcmp(at, *text == '{' ? "}" : "") == 0)
		return NULL;
	return error_with(STATUS_ARGUMENT,
			  "'%s' is not a GUID, such as 01234567-89ab-cdef-0123-456789abcdef", text);
}

static struct error *explain_hresult(uint32_t result)
{
	static const struct {
		uint32_t result;
		enum status status;
		const char *what, *remedy;
	} known[] = {
		{ CANNOT_LOAD, STATUS_ARGUMENT,
		  "the library, or one that it needs, is missing or cannot be loaded",
		  "check it with ldd; it has to be built for the process's architecture and C "
		  "library" },
		{ NO_ENTRY_POINT, STATUS_ARGUMENT,
		  "the library is not a profiler, as it has no DllGetClassObject", NULL },
		{ NO_SUCH_CLASS, STATUS_ARGUMENT, "the library has no profiler with this CLSID",
		  NULL },
		{ 0x80004002, STATUS_ARGUMENT,
		  "the library is not a profiler, as it lacks ICorProfilerCallback2", NULL },
		{ 0x80070057, STATUS_ARGUMENT, "the profiler refuses its arguments",
		  "check --data" },
		{ SLOT_IS_TAKEN, STATUS_TRACING,
		  "the slot is taken: the process has a profiler already",
		  "wait until that one detaches, or start the process without it" },
		{ 0x80131367, STATUS_TRACING, "the slot is taken by a profiler that is detaching",
		  "try again in a moment" },
		{ 0x80131368, STATUS_TRACING, "the profiler refuses to be attached",
		  "load it at start-up, with -- COMMAND" },
		{ 0x8013136e, STATUS_TRACING,
		  "the profiler cannot be attached, as it lacks ICorProfilerCallback3",
		  "load it at start-up, with -- COMMAND" },
		{ 0x8013136f, STATUS_TRACING,
		  "the profiler asks for what is allowed only at start-up",
		  "load it with -- COMMAND" },
		{ 0x80131375, STATUS_TRACING, "the profiler has chosen not to profile this process",
		  NULL },
		{ 0x80131371, STATUS_TRACING, "the runtime has not finished starting",
		  "try again in a moment" },
		{ 0x80131376, STATUS_TRACING,
		  "the profiler cannot watch a concurrent garbage collector",
		  "start the process with DOTNET_gcConcurrent=0" },
		{ 0x80131379, STATUS_TRACING, "a background collection did not end in time",
		  "raise --timeout" },
		{ 0x80131385, STATUS_TRACING,
		  "this runtime takes no profilers; Native AOT never does", NULL },
		{ 0x80131515, STATUS_TRACING,
		  "this runtime takes no profilers; Native AOT never does", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (known[i].result != result)
			continue;
		struct error *err =
			error_with(known[i].status, "%s (0x%08X)", known[i].what, result);
		return known[i].remedy ? error_remedy(err, "%s", known[i].remedy) : err;
	}
	return error_with(STATUS_TRACING, "the profiler or the runtime refuses the attach (0x%08X)",
			  result);
}

/* Sends AttachProfiler, and stores the reply's HRESULT in `*result`. Fails if no reply comes. */
static struct error *request_attach(const struct profiler *profiler, const struct runtime *runtime,
				    const char *path, uint32_t *result)
{
	size_t size = profiler->data ? strlen(profiler->data) + 1 : 0;
	auto_vec struct buf message = { 0 };

	buf_u32(&message, MIN(profiler->timeout / MILLISECOND, INT32_MAX));
	buf_bytes(&message, profiler->clsid, sizeof(profiler->clsid));
	ipc_put_string(&message, path);
	buf_u32(&message, size);
	buf_bytes(&message, profiler->data, size);
	struct error *err = ipc_call(&runtime->server, IPC_ATTACH_PROFILER, &message,
				     clock_now() + profiler->timeout + SECOND);
	if (err && err->errnum == ETIMEDOUT)
		return error_status(
			error_remedy(err,
				     "the profiler may still be loading; --timeout waits longer"),
			STATUS_TRACING);
	if (err && err->errnum != ECANCELED && err->errnum != ENOSYS)
		return err->status == STATUS_FAILED ? error_status(err, STATUS_TRACING) : err;
	error_free(err);
	*result = cursor_peek(cursor_over(message.at, message.len), 0, sizeof(*result));
	return NULL;
}

char *profiler_in_environment(pid_t pid)
{
	static const char *const names[] = { "CORECLR_PROFILER_PATH_64",
					     "CORECLR_PROFILER_PATH_ARM64", "CORECLR_PROFILER_PATH",
					     "CORECLR_PROFILER" };
	auto_free char *enabled = proc_variable(pid, "CORECLR_ENABLE_PROFILING");
	char *value = NULL;

	for (size_t i = 0; enabled && strtoul(enabled, NULL, 16) && !value && i < ARRAY_SIZE(names);
	     i++)
		value = proc_variable(pid, names[i]);
	return value;
}

static bool exports_class_factory(int fd)
{
	Elf *elf = elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	bool found = false;
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM ?
					 elf_getdata(section, NULL) :
					 NULL;

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			found |= symbol.st_shndx &&
				 strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "",
					"DllGetClassObject") == 0;
	}
	elf_end(elf);
	return found;
}

struct holder_search {
	pid_t pid;
	int root;
	const char *refused; /* The runtime keeps even a library that it refuses mapped. */
	char *path;
};

static void try_as_holder(void *context, const struct proc_mapping *mapping)
{
	struct holder_search *search = context;
	struct stat st;

	if (search->path || !mapping->executable || !strstr(mapping->path, ".so") ||
	    strstr(mapping->path, "/libcoreclr.so") || strstr(mapping->path, search->refused))
		return;

	/* A copy that was attached is deleted, and then only root can open it. */
	auto_free char *link =
		xasprintf("/proc/%d/map_files/%lx-%lx", search->pid, mapping->start, mapping->end);
	int located = open(link, O_PATH | O_CLOEXEC);
	auto_close int fd = file_open_regular(
		located < 0 ? file_locate_in_root(search->root, mapping->path) : located, &st);

	if (fd >= 0 && exports_class_factory(fd))
		search->path = xstrdup(mapping->path);
}

/* Returns the error for the runtime's answer, if any. It names the profiler that holds the slot. */
static struct error *explain_answer(uint32_t result, const struct profiler *profiler, pid_t pid)
{
	if (result != SLOT_IS_TAKEN)
		return (int32_t)result < 0 ? explain_hresult(result) : NULL;

	auto_close int root = proc_open_root(pid);
	struct holder_search search = { pid, root, text_basename(profiler->library), NULL };
	struct error *err = explain_hresult(result);

	proc_mappings(pid, try_as_holder, &search);

	auto_free char *holder = search.path ?: profiler_in_environment(pid);
	auto_free char *what =
		xasprintf("%s%s%s", err->what, holder ? ", which is " : "", holder ?: "");

	replace_string(&err->what, what);
	return err;
}

/* A file system that was mounted in a user namespace takes no files of ours, but those of its
 * users. */
static int create_in(int directory, const char *name)
{
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	    fd = openat(directory, name, flags, 0444);
	struct stat st;

	if (fd >= 0 || errno != EOVERFLOW || fstat(directory, &st) < 0)
		return fd;

	int group = setfsgid(st.st_gid), user = setfsuid(st.st_uid);

	fd = openat(directory, name, flags, 0444);
	setfsuid(user);
	setfsgid(group);
	return fd;
}

/* Attaches a temporary copy of the library. Returns false if `place` cannot hold the copy. */
static bool request_attach_with_copy(const struct profiler *profiler, const struct runtime *runtime,
				     int root, const char *place, int library, uint32_t *result,
				     struct error **err)
{
	auto_free char *name =
		xasprintf("dntrace-%lx-%s", clock_now(), text_basename(profiler->library));
	auto_free char *path = xasprintf("%s/%s", place, name);
	auto_close int directory = file_locate_in_root(root, place);
	struct statvfs mount;
	off_t offset = 0;
	ssize_t sent;

	if (*place != '/' || fstatvfs(directory, &mount) < 0 || mount.f_flag & ST_NOEXEC)
		return false;
	auto_close int copy = create_in(directory, name);
	if (copy < 0)
		return false;
	while ((sent = sendfile(copy, library, &offset, 16 * MIB)) > 0)
		;
	bool is_whole = !sent && fchmod(copy, 0444) == 0 && close(take_fd(&copy)) == 0;
	if (is_whole)
		*err = request_attach(profiler, runtime, path, result);
	unlinkat(directory, name, 0);
	return is_whole;
}

/* Tries each place that may take a copy. Returns false if none does. */
static bool request_attach_anywhere(const struct profiler *profiler, const struct runtime *runtime,
				    int library, uint32_t *result, struct error **err)
{
	auto_free char *temporary = proc_variable(runtime->server.pid, "TMPDIR");
	auto_close int root = proc_open_root(runtime->server.pid);
	/* In a locked-down container, /dev is often the only mount that is both writable and
	 * executable. */
	const char *const places[] = { temporary ?: "", "/tmp", "/var/tmp", "/dev/shm", "/dev" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (request_attach_with_copy(profiler, runtime, root, places[i], library, result,
					     err))
			return true;
	}
	return false;
}

struct error *profiler_attach_copy(const struct profiler *profiler, const struct runtime *runtime,
				   int library_fd)
{
	uint32_t result = 0;
	struct error *err = NULL;

	if (!request_attach_anywhere(profiler, runtime, library_fd, &result, &err))
		return error_remedy(
			error_with(
				STATUS_TRACING,
				"the process has no directory from which it could load a library"),
			"mount its TMPDIR or /tmp writable and without noexec, as with an emptyDir "
			"volume or --tmpfs /tmp:exec");
	return err ?: explain_answer(result, profiler, runtime->server.pid);
}

struct error *profiler_attach(const struct profiler *profiler, const struct runtime *runtime)
{
	pid_t pid = runtime->server.pid;
	auto_free char *ours = realpath(profiler->library, NULL);
	auto_close int root = proc_open_root(pid);
	struct stat here, there;
	auto_close int library =
		ours ? file_open_regular(open(ours, O_PATH | O_CLOEXEC), &here) : -1;
	const char *path = ours ?: profiler->library;
	auto_close int theirs =
		*path == '/' ? file_open_regular(file_locate_in_root(root, path), &there) : -1;
	bool sees_it =
		theirs >= 0 &&
		(library < 0 || (here.st_dev == there.st_dev && here.st_ino == there.st_ino));
	uint32_t result = CANNOT_LOAD;
	struct error *err = NULL;

	if (library < 0 && theirs < 0)
		return error_with(STATUS_ARGUMENT, "the library %s is missing", profiler->library);
	if (sees_it)
		TRY(request_attach(profiler, runtime, path, &result));
	bool needs_copy = result == CANNOT_LOAD && library >= 0 &&
			  (!sees_it || proc_status_number(pid, pid, "Uid") != geteuid());
	if (needs_copy && !request_attach_anywhere(profiler, runtime, library, &result, &err) &&
	    !sees_it)
		return error_remedy(
			error_with(
				STATUS_TRACING,
				"the process cannot see the library, and has no place for a copy"),
			"put it into the container, and give its path there");
	return err ?: explain_answer(result, profiler, pid);
}

/*
 * Loads the library as the runtime would, and returns an HRESULT. This runs the library's code, so
 * call it only in a child process.
 */
static uint32_t try_loading(const struct profiler *profiler, const char *path)
{
	static const uint8_t class_factory[16] = { [0] = 1, [8] = 0xc0, [15] = 0x46 };
	void *library = dlopen(path, RTLD_LAZY), *factory;
	uint32_t (*get_class)(const void *, const void *, void **) =
		library ? dlsym(library, "DllGetClassObject") : NULL;

	if (!get_class)
		return library ? NO_ENTRY_POINT : CANNOT_LOAD;
	return get_class(profiler->clsid, class_factory, &factory);
}

static struct error *try_in_child(const struct profiler *profiler, const char *path)
{
	uint32_t result = 0;
	int ends[2];

	/* The static build cannot load libraries. */
	if (!getauxval(AT_BASE) || pipe2(ends, O_CLOEXEC) < 0)
		return NULL;
	auto_close int reading = ends[0];
	pid_t child = fork();
	if (child == 0) {
		alarm(TRIAL_SECONDS);
		result = try_loading(profiler, path);
		_exit(write(ends[1], &result, sizeof(result)) < 0);
	}
	close(ends[1]);
	/* No answer is no error: a profiler that crashes here may still work in a runtime. */
	bool answered = read(reading, &result, sizeof(result)) == sizeof(result);
	if (child > 0)
		waitpid(child, NULL, 0);
	return answered && (int32_t)result < 0 ? explain_hresult(result) : NULL;
}

void profiler_put_variables(const struct profiler *profiler, const char *path)
{
	auto_vec struct buf clsid = { 0 };

	for (size_t byte = 0; byte < 16; byte++)
		buf_printf(&clsid, "%s%02X",
			   !byte		   ? "{" :
			   dash_comes_before(byte) ? "-" :
						     "",
			   profiler->clsid[clsid_order[byte]]);
	buf_u8(&clsid, '}');
	setenv("CORECLR_ENABLE_PROFILING", "1", true);
	setenv("CORECLR_PROFILER", buf_string(&clsid), true);
	setenv("CORECLR_PROFILER_PATH", path, true);
	/* These would override CORECLR_PROFILER_PATH. */
	unsetenv("CORECLR_PROFILER_PATH_64");
	unsetenv("CORECLR_PROFILER_PATH_ARM64");
}

struct error *profiler_set_environment(const struct profiler *profiler)
{
	auto_free char *path = realpath(profiler->library, NULL);

	if (!path)
		return error_with(STATUS_ARGUMENT, "the library %s is missing", profiler->library);
	TRY(try_in_child(profiler, path));
	profiler_put_variables(profiler, path);
	setenv("DNTRACE_PROFILER_DATA", profiler->data ?: "", true);
	return NULL;
}
