#include "config/profiles.h"

#include <glob.h>

#include "base/config.h"
#include "base/text.h"

#define BUILTIN_PREFIX "profiles/"
#define EXTENSION ".ini"
#define MAX_PROFILES 64

struct reader {
	struct option_group group;
	const char *verb; /* The verb being run, or NULL to accept a profile for any verb. */
	struct profile_summary *summary;
};

char *profiles_directory(void)
{
	const char *base = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");

	if (base && *base)
		return xasprintf("%s/dntrace/profiles", base);
	return home ? xasprintf("%s/.config/dntrace/profiles", home) : NULL;
}

static char *name_of(const char *path)
{
	const char *file = text_basename(path);
	return xstrndup(file, strlen(file) - (text_ends(file, EXTENSION) ? strlen(EXTENSION) : 0));
}

static struct error *apply_list(struct record_config *config, const char *verb, const char *names,
				const char *from);

/* A section with the name of one of these applies only to that verb. */
static bool is_recording_verb(const char *name)
{
	return strcasecmp(name, "collect-linux") == 0 || strcasecmp(name, "collect") == 0 ||
	       strcasecmp(name, "agent") == 0;
}

static struct error *on_entry(void *context, const char *section, const char *key,
			      const char *value)
{
	struct reader *r = context;

	if (*section && strcmp(section, "profile") != 0) {
		if (!is_recording_verb(section))
			return error_new("a profile has no section [%s]", section);
		if (r->verb && strcasecmp(section, r->verb) != 0)
			return NULL;
	}
	key += strspn(key, "-");
	if (strcmp(key, "description") == 0) {
		replace_string(&r->summary->description, value);
		return NULL;
	}
	if (strcmp(key, "only-for") == 0) {
		replace_string(&r->summary->only_for, value);
		return r->verb && strcasecmp(value, r->verb) != 0 ?
			       error_new("this profile is for '%s', not for '%s'", value, r->verb) :
			       NULL;
	}
	if (strcmp(key, "include") == 0 || strcmp(key, "profile") == 0)
		return apply_list(r->group.config, r->verb, value, r->summary->path);
	return record_config_set(&r->group, key, value);
}

static void summary_deinit(struct profile_summary *summary)
{
	free(summary->name);
	free(summary->description);
	free(summary->only_for);
	free(summary->path);
	error_free(summary->problem);
}

/* Applies one profile and fills in `summary`. `builtin` is its text, or NULL to read `path`. */
static struct error *apply_file(struct record_config *config, const char *verb, const char *path,
				const char *builtin, struct profile_summary *summary)
{
	auto_free char *text = NULL;

	*summary = (struct profile_summary){ .name = name_of(path),
					     .path = builtin ? NULL : xstrdup(path) };
	/* Skip a profile that has been applied already. This also ends cycles of includes. */
	char *identity = builtin ? xstrdup(summary->name) : realpath(path, NULL) ?: xstrdup(path);
	vec_each(applied, &config->profiles) {
		if (strcmp(*applied, identity) == 0) {
			free(identity);
			return NULL;
		}
	}
	vec_push(&config->profiles, identity);
	if (config->profiles.len > MAX_PROFILES)
		return error_with(STATUS_ARGUMENT, "over %d profiles are included", MAX_PROFILES);
	if (!builtin)
		TRY(config_read(path, &text));
	struct reader reader = {
		{ .config = config, .profile = summary->name, .is_builtin = builtin }, verb, summary
	};
	TRY(config_parse(path, builtin ?: text, on_entry, &reader));
	return record_config_end_group(&reader.group);
}

static void find_user_files(glob_t *found)
{
	auto_free char *directory = profiles_directory();
	auto_free char *pattern = xasprintf("%s/*" EXTENSION, directory ?: "");

	*found = (glob_t){ 0 };
	if (directory)
		glob(pattern, 0, NULL, found);
}

static bool is_named(const char *path, const char *name)
{
	auto_free char *own = name_of(path);
	return strcasecmp(own, name) == 0;
}

/* Applies a profile by name or path. A path is relative to the including file `from`, if any. */
static struct error *apply_one(struct record_config *config, const char *verb, const char *name,
			       const char *from)
{
	__attribute__((cleanup(summary_deinit))) struct profile_summary summary = { 0 };
	__attribute__((cleanup(globfree))) glob_t files = { 0 };

	if (strchr(name, '/') || text_ends(name, EXTENSION)) {
		int base_len = from && *name != '/' ? (int)(text_basename(from) - from) : 0;
		auto_free char *path = xasprintf("%.*s%s", base_len, from ?: "", name);
		return apply_file(config, verb, path, NULL, &summary);
	}
	for (const struct builtin_file *file = builtin_files; file->path; file++) {
		if (text_starts(file->path, BUILTIN_PREFIX) && is_named(file->path, name))
			return apply_file(config, verb, file->path, file->text, &summary);
	}
	find_user_files(&files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		if (is_named(files.gl_pathv[i], name))
			return apply_file(config, verb, files.gl_pathv[i], NULL, &summary);
	}
	return error_remedy(
		error_with(STATUS_ARGUMENT, "there is no profile '%s'", name),
		"'dntrace list-profiles' shows them; a file needs a '/' or '.ini' in its name");
}

static struct error *apply_list(struct record_config *config, const char *verb, const char *names,
				const char *from)
{
	auto_free char *copy = xstrdup(names);

	for (char *rest = copy, *name; (name = text_next_item(&rest, ","));)
		TRY(apply_one(config, verb, text_unquote(name), from));
	return NULL;
}

struct error *profiles_apply(struct record_config *config, const char *verb, const char *names)
{
	return apply_list(config, verb, names, NULL);
}

static void summarise(profile_list *out, const char *path, const char *builtin)
{
	struct profile_summary summary;
	struct record_config config;

	record_config_init(&config);
	struct error *problem = apply_file(&config, NULL, path, builtin, &summary);
	summary.problem = problem;
	record_config_deinit(&config);
	vec_push(out, summary);
}

void profiles_list(profile_list *out)
{
	__attribute__((cleanup(globfree))) glob_t files;

	for (const struct builtin_file *file = builtin_files; file->path; file++) {
		if (text_starts(file->path, BUILTIN_PREFIX))
			summarise(out, file->path, file->text);
	}
	find_user_files(&files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		summarise(out, files.gl_pathv[i], NULL);
}

void profile_list_free(profile_list *list)
{
	vec_each(summary, list)
		summary_deinit(summary);
	vec_free(list);
}
