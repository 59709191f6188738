#include "config/provider_spec.h"

#include <ctype.h>

#include "base/text.h"

static const char *const level_names[] = { "LogAlways", "Critical",	 "Error",
					   "Warning",	"Informational", "Verbose" };

const char *level_name(uint8_t level)
{
	return level_names[MIN(level, LEVEL_VERBOSE)];
}

struct error *level_parse(const char *text, uint8_t *ret)
{
	uint64_t level = 0;

	if (!text_to_u64(text, 10, &level)) {
		for (level = 0;
		     level < ARRAY_SIZE(level_names) && strcasecmp(text, level_names[level]) != 0;)
			level++;
		if (level == ARRAY_SIZE(level_names))
			return error_remedy(
				error_with(STATUS_ARGUMENT, "'%s' is not an event level", text),
				"use 0 to 5, or logalways, critical, error, warning, informational "
				"or verbose");
	}
	*ret = MIN(level, LEVEL_VERBOSE);
	return NULL;
}

struct error *clr_keywords_parse(const char *text, uint64_t *keywords)
{
	/* By bit number. "managedheadcollect" is how dotnet-trace spells it. */
	static const struct {
		const char *name;
		int bit;
	} known[] = {
		{ "gc", 0 },
		{ "gchandle", 1 },
		{ "fusion", 2 },
		{ "assemblyloader", 2 },
		{ "loader", 3 },
		{ "jit", 4 },
		{ "ngen", 5 },
		{ "startenumeration", 6 },
		{ "endenumeration", 7 },
		{ "security", 10 },
		{ "appdomainresourcemanagement", 11 },
		{ "jittracing", 12 },
		{ "interop", 13 },
		{ "contention", 14 },
		{ "exception", 15 },
		{ "threading", 16 },
		{ "jittedmethodiltonativemap", 17 },
		{ "overrideandsuppressngenevents", 18 },
		{ "type", 19 },
		{ "gcheapdump", 20 },
		{ "gcsampledobjectallocationhigh", 21 },
		{ "gcheapsurvivalandmovement", 22 },
		{ "gcheapcollect", 23 },
		{ "managedheadcollect", 23 },
		{ "managedheapcollect", 23 },
		{ "gcheapandtypenames", 24 },
		{ "gcsampledobjectallocationlow", 25 },
		{ "perftrack", 29 },
		{ "stack", 30 },
		{ "threadtransfer", 31 },
		{ "debugger", 32 },
		{ "monitoring", 33 },
		{ "codesymbols", 34 },
		{ "eventsource", 35 },
		{ "compilation", 36 },
		{ "compilationdiagnostic", 37 },
		{ "methoddiagnostic", 38 },
		{ "typediagnostic", 39 },
		{ "jitinstrumentationdata", 40 },
		{ "profiler", 41 },
		{ "waithandle", 42 },
		{ "allocationsampling", 43 },
	};
	auto_free char *copy = xstrdup(text);

	for (char *rest = copy, *name; (name = text_next_item(&rest, "+,"));) {
		size_t i = 0;
		name = text_unquote(name);
		while (i < ARRAY_SIZE(known) && strcasecmp(name, known[i].name) != 0)
			i++;
		if (i == ARRAY_SIZE(known))
			return error_remedy(error_with(STATUS_ARGUMENT,
						       "'%s' is not a CLR event keyword", name),
					    "'man dntrace-collect-linux' lists them; common ones "
					    "are gc, jit, exception and contention");
		*keywords |= 1UL << known[i].bit;
	}
	return NULL;
}

/* Like strsep(), but passes over separators inside double quotes. */
static char *split_outside_quotes(char **text, char separator)
{
	char *start = *text;
	bool quoted = false;

	for (char *at = start; at && *at; at++) {
		quoted ^= *at == '"';
		if (*at == separator && !quoted) {
			*at = '\0';
			*text = at + 1;
			return start;
		}
	}
	*text = NULL;
	return start;
}

char *provider_next_item(char **list)
{
	while (*list) {
		char *item = text_trim(split_outside_quotes(list, ','));
		if (*item)
			return item;
	}
	return NULL;
}

/* Decodes the escapes of .NET regular expressions, as dotnet-trace does. */
static struct error *unescape(const char *text, struct buf *out)
{
	static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";

	for (; *text; text++) {
		if (*text != '\\') {
			buf_u8(out, *text);
			continue;
		}
		char letter = *++text;
		size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 0;
		if (digits && strspn(text + 1, "0123456789abcdefABCDEF") >= digits) {
			auto_free char *number = xstrndup(text + 1, digits);
			text_put(out, strtoul(number, NULL, 16) ?: REPLACEMENT_CHARACTER);
			text += digits;
		} else if (!letter ||
			   (isalnum((unsigned char)letter) && !strchr(letters, letter))) {
			return error_with(STATUS_TRACING,
					  "'\\%.1s' is not an escape; write a backslash as '\\\\'",
					  text);
		} else {
			buf_u8(out, strchr(letters, letter) ?
					    meanings[strchr(letters, letter) - letters] :
					    letter);
		}
	}
	return NULL;
}

/* Unlike text_trim(), this keeps the line ends and tabs that escapes have made. */
static char *trim_spaces(char *text)
{
	text += strspn(text, " ");
	for (size_t len = strlen(text); len && text[len - 1] == ' ';)
		text[--len] = '\0';
	return text;
}

static char *unquote(char *text)
{
	size_t len = strlen(text);

	if (len < 2 || text[0] != '"' || text[len - 1] != '"')
		return text;
	text[len - 1] = '\0';
	return text + 1;
}

static struct error *add_argument(char **arguments, const char *key, const char *value,
				  bool may_repeat)
{
	auto_free char *present = xstrdup(*arguments ?: "");

	for (char *rest = present; rest && *rest;) {
		char *old_value = split_outside_quotes(&rest, ';');
		if (strcmp(split_outside_quotes(&old_value, '='), key) != 0)
			continue;
		if (may_repeat && old_value && strcmp(unquote(old_value), value) == 0)
			return NULL;
		return error_with(may_repeat ? STATUS_ARGUMENT : STATUS_TRACING,
				  "the argument '%s' is given twice", key);
	}
	const char *quote =
		strpbrk(value, ";=") || *value == ' ' || text_ends(value, " ") ? "\"" : "";
	auto_free char *old = *arguments;
	*arguments =
		xasprintf("%s%s%s=%s%s%s", old ?: "", old ? ";" : "", key, quote, value, quote);
	return NULL;
}

static struct error *add_arguments(char **arguments, char *list, bool may_repeat)
{
	while (list) {
		char *value = trim_spaces(split_outside_quotes(&list, ';'));
		if (!*value)
			continue;
		const char *key = trim_spaces(split_outside_quotes(&value, '='));
		if (!value || !*key)
			return error_with(STATUS_ARGUMENT,
					  "the argument '%s' is not of the form key=value", key);
		TRY(add_argument(arguments, key, unquote(trim_spaces(value)), may_repeat));
	}
	return NULL;
}

static struct error *parse_fields(char *rest, struct provider_spec *spec)
{
	auto_vec struct buf arguments = { 0 };
	const char *name = text_unquote(strsep(&rest, ":"));

	spec->name = xstrdup(name);
	if (!*name)
		return error_with(STATUS_ARGUMENT, "it has no name");
	const char *stray = strpbrk(name, ";,\"'[]=*");
	if (stray)
		return error_remedy(error_with(STATUS_ARGUMENT, "its name has a %c in it", *stray),
				    "write whole names, as Name[:Keywords[:Level[:key=value]]], "
				    "with commas between them");
	const char *keywords = rest ? text_trim(strsep(&rest, ":")) : "";
	const char *level = rest ? text_trim(strsep(&rest, ":")) : "";
	if (*keywords && !text_to_u64(keywords, 16, &spec->keywords))
		return error_remedy(error_with(STATUS_TRACING,
					       "the keywords '%s' are not a hexadecimal number",
					       keywords),
				    "0xFFFFFFFFFFFFFFFF selects all keywords");
	if (*level)
		TRY(level_parse(level, &spec->level));
	TRY(unescape(rest ?: "", &arguments));
	return add_arguments(&spec->arguments, buf_string(&arguments), false);
}

struct error *provider_spec_parse(const char *text, struct provider_spec *ret)
{
	auto_free char *copy = xstrdup(text);

	*ret = (struct provider_spec){ .level = LEVEL_INFORMATIONAL };
	struct error *err = parse_fields(copy, ret);
	if (!err)
		return NULL;
	provider_spec_deinit(ret);
	return error_wrap(err, "bad provider '%s'", text);
}

struct error *provider_spec_merge(struct provider_spec *into, const struct provider_spec *other)
{
	auto_free char *arguments = xstrdup(other->arguments ?: "");

	/* The runtime heeds letter case, and a name without capitals is the less likely to be
	 * exact. */
	if (!strpbrk(into->name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		replace_string(&into->name, other->name);
	into->keywords |= other->keywords;
	/* Level 0 lets everything through. */
	into->level = into->level && other->level ? MAX(into->level, other->level) : 0;
	struct error *err = add_arguments(&into->arguments, arguments, true);
	return err ? error_wrap(err, "cannot combine the settings of provider %s", into->name) :
		     NULL;
}

void provider_spec_deinit(struct provider_spec *spec)
{
	free(spec->name);
	free(spec->arguments);
	*spec = (struct provider_spec){ 0 };
}
