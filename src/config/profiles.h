/*
 * profiles.h - named sets of options: the built-in ones from profiles/, and users' own files.
 *
 * A name is looked up among the built-in profiles first, then as NAME.ini in the user's directory.
 */
#pragma once

#include "config/record_config.h"

struct profile_summary {
	char *name, *description;
	char *only_for; /* a verb, or NULL */
	char *path;	/* NULL if built in */
	struct error *problem;
};

typedef VEC(struct profile_summary) profile_list;

/* `names` is a comma list of names and paths. */
struct error *profiles_apply(struct record_config *config, const char *verb, const char *names);
void profiles_list(profile_list *out);
void profile_list_free(profile_list *list);
/* Where users keep theirs, or NULL. The caller frees it. */
char *profiles_directory(void);
