#include "base/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_SIZE MIB
#define MAX_LINE (16 * 1024)

struct parser {
	const char *rest;
	int line;
	config_handler *handler;
	void *context;
	struct error *err;
};

/* Whether `text` starts with key=, as the next of a provider's arguments does. */
static bool starts_with_key(const char *text)
{
	text += strspn(text, " \t");
	text += strcspn(text, " \t=;#");
	return text[strspn(text, " \t")] == '=';
}

/*
 * Cuts off a comment, which starts at a # or a ; that follows white space outside double quotes.
 * inih cannot do this, because a provider's arguments hold both characters.
 */
static void cut_comment(char *line)
{
	int equals_signs = 0;

	for (char *at = line; *at; at++) {
		equals_signs += *at == '=';
		if (*at == '"')
			at = strchr(at + 1, '"') ?: at;
		else if (at > line && isspace((unsigned char)at[-1]) &&
			 (*at == '#' ||
			  (*at == ';' && (equals_signs < 2 || !starts_with_key(at + 1)))))
			at[0] = '\0';
		if (!*at)
			return;
	}
}

/* Hands inih one line, trimmed so that it never takes an indented key for a continuation. */
static char *next_line(char *out, int size, void *context)
{
	struct parser *p = context;

	if (p->err || !*p->rest)
		return NULL;
	auto_free char *copy = text_next_line(&p->rest);
	/* Text pasted from a web page has no-break spaces. */
	for (char *space; (space = strstr(copy, "\u00a0"));)
		space[0] = space[1] = ' ';
	cut_comment(copy);
	const char *line = text_trim(copy);
	p->line++;
	if (strlen(line) + 3 > (size_t)size) {
		p->err = error_new("the line is longer than %d bytes", size - 3);
		return NULL;
	}
	return memcpy(out, line, strlen(line) + 1);
}

static char *normal_name(const char *name)
{
	auto_free char *copy = xstrdup(name);
	char *trimmed = text_trim(copy);

	for (char *at = trimmed; *at && *at != ' '; at++)
		*at = (char)tolower((unsigned char)*at);
	return xstrdup(trimmed);
}

static int on_entry(void *context, const char *section, const char *key, const char *value)
{
	struct parser *p = context;
	auto_free char *normal_section = normal_name(section);
	auto_free char *normal_key = normal_name(key);
	auto_free char *unquoted = xstrdup(value);
	size_t len = strlen(value);
	bool quoted = len >= 2 && strchr("\"'", value[0]) &&
		      strchr(value + 1, value[0]) == value + len - 1;

	/* A list may have brackets, as in TOML and JSON: ["a", "b"]. */
	quoted |= value[0] == '[' && value[len - 1] == ']' &&
		  strchr("\"']", value[1 + strspn(value + 1, " ")]);
	if (quoted)
		unquoted[len - 1] = '\0';
	p->err = p->handler(p->context, normal_section, normal_key, unquoted + quoted);
	return !p->err;
}

struct error *config_parse(const char *name, const char *text, config_handler *handler,
			   void *context)
{
	struct parser p = { .rest = text, .handler = handler, .context = context };

	ini_allow_inline_comments = false;
	ini_max_line = MAX_LINE;
	ini_stop_on_first_error = true;
	if (ini_parse_stream(next_line, &p, on_entry, &p) && !p.err)
		p.err = error_new("expected 'key = value', '[section]' or a comment");
	if (!p.err)
		return NULL;
	return error_status(error_wrap(p.err, "%s:%d", name, p.line), STATUS_ARGUMENT);
}

struct error *config_read(const char *path, char **ret)
{
	auto_vec struct buf bytes = { 0 };
	auto_vec struct buf text = { 0 };
	int errnum = file_read(path, MAX_FILE_SIZE, &bytes);

	if (errnum == EFBIG)
		return error_with(STATUS_ARGUMENT, "%s is over the limit of 1 MiB", path);
	if (errnum)
		return error_status(error_errno(errnum, "cannot read %s", path), STATUS_ARGUMENT);
	text_decode_file(&bytes, &text);
	if (strlen(buf_string(&text)) != text.len)
		return error_with(STATUS_ARGUMENT, "%s is not a text file", path);
	*ret = xstrdup(buf_string(&text));
	return NULL;
}

const char *builtin_text(const char *path)
{
	const struct builtin_file *file = builtin_files;

	while (strcmp(file->path, path) != 0)
		file++;
	return file->text;
}
