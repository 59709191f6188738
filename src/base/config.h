/*
 * config.h - INI files as people save them, and the data files compiled into the program.
 *
 * A file may be UTF-8 or UTF-16, with any line ends and indentation. Keys, and the first word of a
 * section, ignore letter case. Lines that start with # or ; are comments, and so is the rest of a
 * line from " #" or " ;" outside double quotes. In "a=1 ; b=2" within a value, the ; is kept.
 */
#pragma once

#include "base/error.h"

struct builtin_file {
	const char *path; /* as in the source tree: "profiles/gc-verbose.ini" */
	const char *text;
};

/* build-aux/embed generates this array. Its last entry has a NULL path. */
extern const struct builtin_file builtin_files[];

/* Returns the text of a built-in file. `path` must be in `builtin_files`. */
const char *builtin_text(const char *path);

typedef struct error *config_handler(void *context, const char *section, const char *key,
				     const char *value);

/*
 * Calls `handler` for each key in `text`. Any error, including one from the handler, is prefixed
 * with `name` and the line number.
 */
struct error *config_parse(const char *name, const char *text, config_handler *handler,
			   void *context);
/* Reads a user's file as UTF-8 text, which the caller frees. */
struct error *config_read(const char *path, char **ret);
