/*
 * profiles.h - named sets of options: the built-in ones from profiles/, and users' own files.
 *
 * A name is looked up among the built-in profiles first, then as NAME.ini in the user's directory.
 */
#pragma once

#include "config/record_config.h"

struct profile_summary {
	char *name, *description;
	char *only_for;	       /* The only verb that may use the profile, or NULL for any. */
	char *path;	       /* The profile's file, or NULL if it is built in. */
	struct error *problem; /* Why the profile cannot be applied, or NULL. */
};

typedef VEC(struct profile_summary) profile_list;

/* Applies profiles to `config`. `names` is a comma-separated list of names and paths. */
struct error *profiles_apply(struct record_config *config, const char *verb, const char *names);
void profiles_list(profile_list *out);
void profile_list_free(profile_list *list);
/* Returns the directory of the user's own profiles, or NULL. The caller frees it. */
char *profiles_directory(void);
