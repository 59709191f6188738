#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/profiles.h"

static void print_text(const profile_list *profiles)
{
	auto_free char *directory = profiles_directory();

	puts("dntrace profiles:");
	vec_each(profile, profiles) {
		auto_free char *name =
			profile->only_for ? xasprintf("%s (%s)", profile->name, profile->only_for) :
					    xstrdup(profile->name);
		auto_free char *line = xasprintf("%-36s - %s", name,
						 profile->description  ?:
							 profile->path ?:
									 "");
		auto_free char *safe = text_printable(line);
		if (!profile->problem)
			printf("\t%s\n", safe);
	}
	fflush(stdout);
	if (directory)
		say("Your own profiles go in %s, as NAME.ini.", directory);
}

static void print_json(const profile_list *profiles)
{
	struct json json = { .out = stdout };

	json_begin_array(&json, NULL);
	vec_each(profile, profiles) {
		if (profile->problem)
			continue;
		json_begin_object(&json, NULL);
		json_text(&json, "name", profile->name);
		json_text(&json, "description", profile->description);
		json_text(&json, "only_for", profile->only_for);
		json_text(&json, "path", profile->path);
		json_end_object(&json);
	}
	json_end_array(&json);
	putchar('\n');
}

static struct error *run(const struct arguments *arguments)
{
	__attribute__((cleanup(profile_list_free))) profile_list profiles = { 0 };

	TRY(arguments_allow(arguments, 0));
	profiles_list(&profiles);
	(arguments_get(arguments, "json") ? print_json : print_text)(&profiles);
	vec_each(profile, &profiles) {
		auto_free char *why = error_text(profile->problem);
		if (profile->problem)
			warn("The profile %s cannot be used: %s", profile->name, why);
	}
	return NULL;
}

const struct command list_profiles_command = {
	.name = "list-profiles",
	.operands = "[--json]",
	.summary = "List the named sets of events that --profile takes",
	.options = (const struct option_spec[]){ { .help = "Options" },
						 { .name = "json", .help = "Print JSON" },
						 { 0 } },
	.run = run,
};
