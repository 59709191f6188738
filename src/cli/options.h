/*
 * options.h - read a verb's command line by a table, which also gives its help.
 *
 * Not getopt_long(): dotnet-trace accepts `--option:value`, and abbreviations, which getopt_long()
 * always allows, would break scripts as soon as a later release adds a similar option.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A row with only `help` is a heading. The table ends with a row of zeros. */
struct option_spec {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* the value's name in the help; NULL for a switch */
	const char *help;
};

struct given_option {
	const char *name, *value; /* `value` is NULL for a switch that is turned off. */
};

struct arguments {
	VEC(struct given_option) options;
	VEC(const char *) operands;
	char **command; /* the words after "--", which are among the operands too; or NULL */
};

struct command {
	const char *name, *operands, *summary;
	const struct option_spec *options;
	const char *epilogue;
	struct error *(*run)(const struct arguments *arguments);
};

/* Parses `argv`, which starts after the verb. Every command has the options "debug" and "help". */
struct error *arguments_parse(const struct command *command, char **argv, struct arguments *ret);
void arguments_deinit(struct arguments *arguments);
/* Returns the option's last value: "" for a switch, and NULL if it is absent or turned off. */
const char *arguments_get(const struct arguments *arguments, const char *name);
/* Whether a switch was given as false. */
bool arguments_is_false(const struct arguments *arguments, const char *name);
/* Parses the option as a whole number up to `most`. Leaves `*ret` alone if the option is absent. */
struct error *arguments_number(const struct arguments *arguments, const char *name, uint64_t most,
			       uint64_t *ret);
/* Fails if there are more than `count` operands. */
struct error *arguments_allow(const struct arguments *arguments, size_t count);
void command_print_help(const struct command *command);
