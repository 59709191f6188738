#include "cli/probe.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "cli/open_output.h"
#include "cli/recording.h"
#include "diagnostics/process_list.h"
#include "kernel/cgroup.h"
#include "kernel/perf.h"
#include "kernel/rings.h"
#include "kernel/tracepoints.h"
#include "kernel/user_events.h"
#include "report/report.h"
#include "symbols/kallsyms.h"

#define OLDEST_RUNTIME 8
#define AS_ROOT "run dntrace as root"
/* How many perf events the profile thread-time opens for each thread. */
#define SOURCES_FOR_EACH_THREAD 4
#define ENOUGH_THREADS 200
#define ENOUGH_LOCKED_MEMORY (8 * MIB)

enum support { SUPPORTED, UNSUPPORTED, UNREACHABLE, SUPPORT_LEVELS };

static enum support support_of(const struct process_list_entry *entry)
{
	return entry->problem				     ? UNREACHABLE :
	       entry->major && entry->major < OLDEST_RUNTIME ? UNSUPPORTED :
							       SUPPORTED;
}

static void put_csv(FILE *out, const process_list *list)
{
	static const char *const answers[] = { "true", "false", "unknown" };

	fputs("pid,processName,supportsCollectLinux\n", out);
	for (enum support support = 0; support < SUPPORT_LEVELS; support++) {
		vec_each(entry, list) {
			if (support_of(entry) != support)
				continue;
			auto_free char *name = text_printable(entry->name);
			/* A spreadsheet would take some names for formulas. */
			const char *first = name + strspn(name, ",\" ");
			fprintf(out, "%d,%s", entry->pid,
				*first && strchr("=+-@", *first) ? "'" : "");
			for (const char *at = name; *at; at++) {
				if (*at != ',' && *at != '"')
					fputc(*at, out);
			}
			fprintf(out, ",%s\n", answers[support]);
		}
	}
}

static struct error *write_csv(const char *path, const process_list *list)
{
	struct output output;

	if (strcasecmp(path, "stdout") == 0 || strcmp(path, "-") == 0) {
		put_csv(stdout, list);
		return NULL;
	}
	TRY(open_output(&output, path, false, -1));
	fputs("\xef\xbb\xbf", output_stream(&output));
	put_csv(output_stream(&output), list);
	TRY(output_close(&output));
	say("Wrote %s.", path);
	return NULL;
}

/* Prints the result of one check. `fix` is NULL if the check passed. */
static void print_check(const char *subject, const char *finding, const char *fix)
{
	print_line(stdout, "  %-3s %-24s %s", fix ? "NO" : "yes", subject, finding);
	if (fix)
		print_line(stdout, "      %-24s Fix: %s", "", fix);
}

/* Prints a check that passed if `err` is NULL, and else failed with `err`. Frees `err`. */
static void print_outcome(const char *subject, const char *success, struct error *err,
			  const char *fix)
{
	auto_free char *why = err ? error_text(err) : NULL;

	print_check(subject, why ?: success, err ? err->remedy ?: fix : NULL);
	error_free(err);
}

static void check_perf(void)
{
	struct perf_access access = { 0 };
	struct error *err = perf_check_access(0, &access);
	struct perf_source cpu = { .kind = SOURCE_CPU, .user_only = !access.kernel };

	auto_free char *fix = xasprintf(AS_ROOT ", or give it %s: setcap %s+ep PATH/dntrace",
					perf_capability(), perf_capability());

	if (!err)
		perf_choose_cpu_source(&cpu, DEFAULT_FREQUENCY);
	print_outcome("CPU samples", cpu.name, err, "use 'dntrace collect'");
	free(cpu.name);
	print_check("Kernel stacks", "time in the kernel, and the stacks of waits",
		    access.kernel ? NULL : fix);
	print_check("Other processes", "the whole machine, cgroups and wake-ups",
		    access.cpu_wide ? NULL : fix);
	print_check("Kernel names", "/proc/kallsyms",
		    kallsyms_are_visible() ? NULL :
					     AS_ROOT
			    ", or give it CAP_SYSLOG; kernel.kptr_restrict must be below 2");
}

static void check_tracing(void)
{
	struct user_events events;
	const char *directory;

	print_outcome("Tracepoints", "tracefs", tracepoints_directory(&directory), AS_ROOT);
	print_outcome("user_events", "runtime events can come through the kernel",
		      user_events_open(&events, true),
		      "none is needed, as the same events come over a stream");
	user_events_close(&events);
}

static void check_limits(void)
{
	size_t threads = perf_thread_capacity(SOURCES_FOR_EACH_THREAD);
	auto_free char *files = xasprintf("%ld, enough for thread-time on %s threads",
					  sysconf(_SC_OPEN_MAX), format_count(threads).text);
	struct rlimit locked;

	print_check("Open files", files,
		    threads >= ENOUGH_THREADS ? NULL : "raise ulimit -Hn, or " AS_ROOT);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	bool unlimited = !geteuid() || locked.rlim_cur == RLIM_INFINITY;
	print_check("Locked memory", unlimited ? "no limit" : format_size(locked.rlim_cur).text,
		    unlimited || locked.rlim_cur >= ENOUGH_LOCKED_MEMORY ?
			    NULL :
			    "raise ulimit -l, as small ring buffers lose events");
}

static void print_processes(const process_list *list)
{
	static const char *const headings[] = {
		".NET processes that can be recorded:",
		".NET processes older than version 8, on which dntrace is untested:",
		".NET processes that cannot be reached:"
	};

	for (enum support support = 0; support < SUPPORT_LEVELS; support++) {
		bool has_heading = false;
		vec_each(entry, list) {
			if (support_of(entry) != support)
				continue;
			if (!has_heading)
				printf("\n%s\n", headings[support]);
			has_heading = true;
			print_line(stdout, "%d %s (.NET %s)%s%s", entry->pid, entry->name,
				   entry->version ?: "of unknown version",
				   entry->problem ? ": " : "", entry->problem ?: "");
		}
	}
	if (!list->len)
		puts("\nNo .NET process was found.");
}

static struct error *list_candidates(const struct arguments *arguments, pid_list *out)
{
	__attribute__((cleanup(target_spec_deinit))) struct target_spec spec = { 0 };

	TRY(arguments_allow(arguments, 0));
	TRY(choose_targets(arguments, &spec));
	if (spec.cgroup)
		cgroup_members(spec.cgroup, out);
	else if (!spec.targets.len)
		proc_list(out);
	vec_each(target, &spec.targets) {
		if (!runtime_has_socket(target->pid) && !runtime_is_loaded(target->pid))
			return error_with(STATUS_ARGUMENT,
					  "process %d is not a .NET process, or is another user's",
					  target->pid);
		vec_push(out, target->pid);
	}
	return NULL;
}

struct error *probe_run(const struct arguments *arguments)
{
	__attribute__((cleanup(process_list_free))) process_list list = { 0 };
	const char *output = arguments_get(arguments, "output");
	auto_vec pid_list pids = { 0 };
	struct utsname system;

	TRY(list_candidates(arguments, &pids));
	process_list_read(&pids, &list);
	if (output)
		return write_csv(output, &list);
	uname(&system);
	print_line(stdout, "Linux %s on %s, as user %d, with kernel.perf_event_paranoid at %ld:",
		   system.release, system.machine, geteuid(),
		   file_number("/proc/sys/kernel/perf_event_paranoid", 2));
	check_perf();
	check_tracing();
	check_limits();
	print_processes(&list);
	return NULL;
}
