#include <sys/ioctl.h>

#include "base/buf.h"
#include "base/file_helper.h"
#include "base/text.h"
#include "cli/cli.h"
#include "diagnostics/process_list.h"
#include "kernel/workload.h"
#include "report/report.h"

#define SHORTEST_ARGUMENTS 20

static void print_json(const process_list *list)
{
	struct json json = { .out = stdout };

	json_begin_array(&json, NULL);
	vec_each(entry, list) {
		json_begin_object(&json, NULL);
		json_uint(&json, "pid", entry->pid);
		json_uint(&json, "namespace_pid", entry->inner_pid);
		json_text(&json, "name", entry->name);
		json_text(&json, "path", entry->path);
		json_text(&json, "command_line", entry->command_line);
		json_text(&json, "runtime_version", entry->version);
		json_text(&json, "entry_assembly", entry->entry_assembly);
		auto_workload struct workload w = workload_of(entry->pid);
		json_text(&json, "container_id", w.container_id);
		json_text(&json, "container", w.container);
		json_text(&json, "pod", w.pod);
		json_text(&json, "namespace", w.namespace);
		json_text(&json, "unit", w.unit);
		json_text(&json, "problem", entry->problem);
		json_end_object(&json);
	}
	json_end_array(&json);
	putchar('\n');
}

/* Returns the options' values that name the process's workload, in brackets, or "". The caller
 * frees them. */
static char *describe_workload(pid_t pid)
{
	auto_workload struct workload w = workload_of(pid);
	auto_vec struct buf text = { 0 };

	if (w.pod)
		buf_printf(&text, ", pod %s/%s", w.namespace, w.pod);
	if (w.container || w.container_id)
		buf_printf(&text, ", container%s%s%s%.*s", w.container ? " " : "",
			   w.container ?: "", w.container_id ? " " : "", SHORT_ID_LENGTH,
			   w.container_id ?: "");
	if (w.unit && !text.len && text_ends(w.unit, ".service"))
		buf_printf(&text, ", unit %s", w.unit);
	return text.len ? xasprintf("[%s]  ", buf_string(&text) + 2) : xstrdup("");
}

/* The first three columns are dotnet-trace's, which has no heading either. */
static void print_table(const process_list *list)
{
	int name_width = 0, path_width = 0, version_width = 0;
	struct winsize window = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	vec_each(entry, list) {
		name_width = MAX(name_width, (int)strlen(entry->name));
		path_width = MAX(path_width, (int)strlen(entry->path));
		version_width = MAX(version_width, (int)strlen(entry->version ?: "?"));
	}
	int columns = window.ws_col - name_width - path_width - version_width - 16;
	vec_each(entry, list) {
		auto_free char *workload = describe_workload(entry->pid);
		size_t len = strlen(entry->command_line),
		       room = MAX(columns - (int)strlen(workload), SHORTEST_ARGUMENTS);
		bool is_cut = window.ws_col && len > room;
		print_line(stdout, "%7d  %-*s  %-*s  %-*s  %s%s%s", entry->pid, name_width,
			   entry->name, path_width, entry->path, version_width,
			   entry->version ?: "?", workload, is_cut ? "..." : "",
			   entry->command_line + (is_cut ? len - room + 3 : 0));
	}
	fflush(stdout);
	vec_each(entry, list) {
		if (entry->problem)
			warn("Process %d cannot be reached: %s.", entry->pid, entry->problem);
	}
	if (!list->len)
		say("No .NET process was found.%s",
		    geteuid() ? " Those of other users need root." : "");
}

static struct error *run(const struct arguments *arguments)
{
	__attribute__((cleanup(process_list_free))) process_list list = { 0 };
	auto_vec pid_list pids = { 0 };

	TRY(arguments_allow(arguments, 0));
	proc_list(&pids);
	process_list_read(&pids, &list);
	(arguments_get(arguments, "json") ? print_json : print_table)(&list);
	for (char *warning; (warning = file_helper_take_warning()); free(warning))
		warn("%s", warning);
	return NULL;
}

static const struct option_spec options[] = {
	{ .help = "Options" },
	{ .name = "json", .help = "Print JSON" },
	{ 0 },
};

const struct command ps_command = {
	.name = "ps",
	.operands = "[--json]",
	.summary = "List .NET processes, those in containers too",
	.options = options,
	.run = run,
};
