/*
 * response_file.h - replace each @FILE on the command line with the words in that file.
 *
 * The rules are those of dotnet-trace 10.0. White space separates words, and double quotes join
 * them. A line that starts with # is a comment. A file may name others, relative to the current
 * directory. Nothing after "--" is replaced, because it belongs to the command.
 */
#pragma once

#include "base/error.h"

typedef VEC(char *) word_list;

/* Appends the expanded `argv` to `out`, and then a NULL. Free `out` even after a failure. */
struct error *response_files_expand(char *const *argv, word_list *out);
void word_list_free(word_list *words);
