#include <errno.h>
#include <malloc.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/response_file.h"

static const struct command *const commands[] = { &collect_linux_command,
						  &collect_command,
						  &agent_command,
						  &ps_command,
						  &top_command,
						  &stacks_command,
						  &heap_command,
						  &instrument_command,
						  &report_command,
						  &script_command,
						  &convert_command,
						  &expose_command,
						  &attach_profiler_command,
						  &list_profiles_command };

static void print_usage(FILE *out)
{
	fputs("Usage: dntrace VERB [OPTION...]\n\nShows what a .NET process is doing, and why it "
	      "waits.\n\nVerbs:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-16s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'dntrace VERB --help' describes each, and 'dntrace --version' names this "
	      "release.\n@FILE stands for the options in that file.\n",
	      out);
}

static struct error *run_command(const struct command *command, char **argv)
{
	__attribute__((cleanup(arguments_deinit))) struct arguments arguments = { 0 };

	TRY(arguments_parse(command, argv, &arguments));
	vec_each(option, &arguments.options) {
		if (strcmp(option->name, "debug") == 0)
			TRY(log_enable(option->value));
	}
	if (!arguments_get(&arguments, "help"))
		return command->run(&arguments);
	command_print_help(command);
	return NULL;
}

static struct error *dispatch(char **argv)
{
	const char *verb = argv[0];

	if (verb && text_starts(verb, "--debug="))
		return log_enable(verb + strlen("--debug=")) ?: dispatch(argv + 1);
	if (!verb) {
		print_usage(stderr);
		return error_new("no verb was given");
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(verb, commands[i]->name) == 0)
			return run_command(commands[i], argv + 1);
	}
	if (strcmp(verb, "--version") == 0)
		puts(PACKAGE_STRING);
	else if (strcmp(verb, "--help") == 0 || strcmp(verb, "-h") == 0 ||
		 strcmp(verb, "-?") == 0 || strcmp(verb, "help") == 0)
		print_usage(stdout);
	else
		return error_remedy(error_new("there is no verb '%s'", verb),
				    "see 'dntrace --help'");
	return NULL;
}

int main(int argc, char **argv)
{
	/*
	 * Fix the mmap threshold. Otherwise malloc() raises it, and large arrays that we have freed
	 * are not returned to the system.
	 */
	mallopt(M_MMAP_THRESHOLD, MIB);
	__attribute__((cleanup(word_list_free))) word_list words = { 0 };
	struct error *err = response_files_expand(argv + (argc > 0), &words) ?: dispatch(words.at);

	if (!err && (fflush(stdout) != 0 || ferror(stdout)))
		err = error_errno(errno, "cannot write to standard output");
	if (!err)
		return 0;
	int status = err->status;
	if (*err->what)
		print_error(err);
	error_free(err);
	return status;
}
