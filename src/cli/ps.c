#include <sys/ioctl.h>

#include "base/file_helper.h"
#include "cli/cli.h"
#include "diagnostics/process_list.h"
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
		json_string(&json, "name", entry->name);
		json_string(&json, "path", entry->path);
		json_string(&json, "command_line", entry->command_line);
		json_string(&json, "runtime_version", entry->version);
		json_string(&json, "entry_assembly", entry->entry_assembly);
		json_string(&json, "problem", entry->problem);
		json_end_object(&json);
	}
	json_end_array(&json);
	putchar('\n');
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
	size_t room = MAX(window.ws_col - name_width - path_width - version_width - 16,
			  SHORTEST_ARGUMENTS);
	vec_each(entry, list) {
		size_t len = strlen(entry->command_line);
		bool is_cut = window.ws_col && len > room;
		print_line(stdout, "%7d  %-*s  %-*s  %-*s  %s%s", entry->pid, name_width,
			   entry->name, path_width, entry->path, version_width,
			   entry->version ?: "?", is_cut ? "..." : "",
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
