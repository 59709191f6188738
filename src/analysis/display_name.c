#include "analysis/display_name.h"

#include "base/text.h"

#define LAMBDA ".{lambda"
#define TOP_LEVEL "<Main>$"
#define STATE_MACHINE ".MoveNext()"

/* Appends `name` up to its parameters, without type arguments. "<Main>$" is a name, and stays. */
static void put_bare_name(struct buf *out, const char *name)
{
	size_t depth = 0;

	for (const char *c = name; *c && (depth || *c != '('); c++) {
		if (*c == '<' && (depth || (c > name && c[-1] != '.' && c[-1] != '<')))
			depth++;
		else if (*c == '>' && depth)
			depth--;
		else if (!depth)
			buf_u8(out, *c);
	}
}

/* Returns the last two parts of a dotted name. An enumerator's MoveNext needs one more. */
static const char *type_and_method(const char *name)
{
	const char *start = name + strlen(name);

	for (int parts = text_ends(name, ".MoveNext") ? 3 : 2; start > name; start--) {
		bool is_separator = start[-1] == '.' && (start - 1 == name || start[-2] != '.');
		if (is_separator && !--parts)
			break;
	}
	return start;
}

static void put_method(struct buf *out, const struct function *function, bool is_short)
{
	auto_free char *name = xstrdup(function->name);
	auto_vec struct buf bare = { 0 };
	char *lambda = strstr(name, LAMBDA), *top_level = strstr(name, TOP_LEVEL);
	/* The compiler counts from 0, and people from 1. */
	unsigned long number = lambda ? strtoul(lambda + strlen(LAMBDA), NULL, 10) + 1 : 0;

	if (lambda)
		*lambda = '\0';
	else if (function->is_state_machine && text_ends(name, STATE_MACHINE))
		name[strlen(name) - strlen(STATE_MACHINE)] = '\0';
	if (top_level && (!lambda || top_level < lambda)) {
		char *rest = top_level + strlen(TOP_LEVEL);
		memmove(mempcpy(top_level, "Main", 4), rest, strlen(rest) + 1);
	}
	put_bare_name(&bare, name);
	buf_printf(out, "%s%s", lambda ? "lambda in " : "",
		   is_short ? type_and_method(buf_string(&bare)) : name);
	if (number > 1)
		buf_printf(out, " #%lu", number);
}

static char *display(const struct function *function, bool is_short)
{
	struct buf text = { 0 };

	if (function->kind != MODULE_MANAGED || !function->name) {
		char *label = function_label(function), *parameters = strchr(label, '(');
		if (is_short && function->kind != MODULE_MARKER && parameters &&
		    strlen(parameters) > strlen("(...)"))
			memcpy(parameters, "(...)", sizeof("(...)"));
		return label;
	}
	/* The stub of an endpoint is in an assembly with a long name that tells nothing. */
	if (!is_short && !function->alias)
		buf_printf(&text, "%s!", function->module->name);
	put_method(&text, function, is_short || function->alias);
	if (function->alias)
		buf_printf(&text, " [%s]", function->alias);
	return buf_string(&text);
}

char *display_label(const struct function *function)
{
	return display(function, false);
}

char *display_short_name(const struct function *function)
{
	return display(function, true);
}

bool function_matches(const struct function *function, const char *part)
{
	auto_free char *label = function_label(function);
	auto_free char *shown = display_label(function);
	auto_free char *short_name = display_short_name(function);

	return strcasestr(label, part) || strcasestr(shown, part) || strcasestr(short_name, part);
}

char *display_place(const struct location *location, bool is_whole)
{
	if (!location || !location->document)
		return NULL;
	const char *path = location->document->path;
	return xasprintf("%s:%u", is_whole ? path : text_any_basename(path), location->line);
}

char *display_at(const struct function *function, const struct location *location, bool is_whole)
{
	if (!function)
		return NULL;

	auto_free char *name = display(function, !is_whole);
	auto_free char *place = display_place(location, is_whole);

	return xasprintf("%s%s%s", name, place ? " at " : "", place ?: "");
}

char *display_short_type(const char *name)
{
	struct buf text = { 0 };
	size_t word = 0;

	for (const char *at = name; *at; at++) {
		if (*at == '.' && text.len > word) {
			text.len = word;
			continue;
		}
		buf_u8(&text, *at);
		word = strchr("<[, (", *at) ? text.len : word;
	}
	return buf_string(&text);
}
