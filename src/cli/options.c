#include "cli/options.h"

#include <stdio.h>

#include "base/text.h"

/* Every verb has these. */
static const struct option_spec common_options[] = {
	{ .name = "debug",
	  .value = "LIST",
	  .help = "Log on stderr: attach, ipc, perf, symbols, unwind, pipeline, upload or all" },
	{ .name = "help", .letter = 'h', .help = "Show this help" },
};

static bool matches(const struct option_spec *spec, const char *word, size_t len)
{
	if (!spec->name)
		return false;
	if (word[1] != '-')
		return word[1] == spec->letter || (word[1] == '?' && spec->letter == 'h');
	return len - 2 == strlen(spec->name) && strncmp(word + 2, spec->name, len - 2) == 0;
}

static const struct option_spec *find_spec(const struct command *command, const char *word,
					   size_t len)
{
	for (const struct option_spec *spec = command->options; spec->help; spec++) {
		if (matches(spec, word, len))
			return spec;
	}
	for (size_t i = 0; i < ARRAY_SIZE(common_options); i++) {
		if (matches(&common_options[i], word, len))
			return &common_options[i];
	}
	return NULL;
}

static bool is_boolean(const char *word)
{
	return word && (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0);
}

static struct error *parse_option(const struct command *command, char ***argv,
				  struct arguments *out)
{
	const char *word = **argv;
	size_t len = word[1] == '-' ? strcspn(word, "=:") : 2;
	const struct option_spec *spec = find_spec(command, word, len);
	const char *value = word[len] ? word + len + (strchr("=:", word[len]) != NULL) : NULL;

	if (!spec)
		return error_remedy(
			error_new("%s has no option %.*s", command->name, (int)len, word),
			"see 'dntrace %s --help'", command->name);
	if (!spec->value && !value && is_boolean((*argv)[1]))
		value = *++*argv;
	if (!spec->value && value && !is_boolean(value))
		return error_new("--%s takes no value", spec->name);
	if (!spec->value)
		value = value && strcasecmp(value, "false") == 0 ? NULL : "";
	if (spec->value && !value) {
		value = (*argv)[1];
		if (!value || text_starts(value, "--"))
			return error_new("--%s needs a value (%s)", spec->name, spec->value);
		++*argv;
	}
	vec_push(&out->options, (struct given_option){ spec->name, value });
	return NULL;
}

struct error *arguments_parse(const struct command *command, char **argv, struct arguments *ret)
{
	for (; *argv; argv++) {
		if (ret->command || **argv != '-' || !(*argv)[1])
			vec_push(&ret->operands, *argv);
		else if (strcmp(*argv, "--") == 0)
			ret->command = argv + 1;
		else
			TRY(parse_option(command, &argv, ret));
	}
	return NULL;
}

void arguments_deinit(struct arguments *arguments)
{
	vec_free(&arguments->options);
	vec_free(&arguments->operands);
}

const char *arguments_get(const struct arguments *arguments, const char *name)
{
	const char *value = NULL;

	vec_each(option, &arguments->options) {
		if (strcmp(option->name, name) == 0)
			value = option->value;
	}
	return value;
}

bool arguments_is_false(const struct arguments *arguments, const char *name)
{
	vec_each(option, &arguments->options) {
		if (strcmp(option->name, name) == 0)
			return !arguments_get(arguments, name);
	}
	return false;
}

struct error *arguments_number(const struct arguments *arguments, const char *name, uint64_t most,
			       uint64_t *ret)
{
	const char *text = arguments_get(arguments, name);

	if (text && (!text_to_u64(text, 10, ret) || *ret > most))
		return error_new("--%s needs a whole number up to %lu, not '%s'", name, most, text);
	return NULL;
}

struct error *arguments_allow(const struct arguments *arguments, size_t count)
{
	return arguments->operands.len > count ?
		       error_new("unexpected argument '%s'", arguments->operands.at[count]) :
		       NULL;
}

static void print_option(const struct option_spec *spec)
{
	auto_free char *letter = spec->letter ? xasprintf("-%c,", spec->letter) : xstrdup("");
	auto_free char *usage = xasprintf("--%s %s", spec->name, spec->value ?: "");

	if (strlen(usage) > 24)
		printf("  %-3s %s\n%31s%s\n", letter, usage, "", spec->help);
	else
		printf("  %-3s %-24s %s\n", letter, usage, spec->help);
}

void command_print_help(const struct command *command)
{
	printf("Usage: dntrace %s %s\n\n%s.\n", command->name, command->operands, command->summary);
	for (const struct option_spec *spec = command->options; spec->help; spec++) {
		if (spec->name)
			print_option(spec);
		else
			printf("\n%s:\n", spec->help);
	}
	for (size_t i = 0; i < ARRAY_SIZE(common_options); i++)
		print_option(&common_options[i]);
	if (command->epilogue)
		printf("\n%s", command->epilogue);
}
