#include "clr/redact.h"

#include <ctype.h>

#include "base/text.h"

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static const char *skip_word(const char *at)
{
	while (is_word(*at))
		at++;
	return at;
}

/* Returns what follows the first `end` from `at` on, or else the end of the text. */
static const char *skip_past(const char *at, const char *end, size_t len)
{
	for (; *at; at++) {
		if (strncmp(at, end, len) == 0)
			return at + len;
	}
	return at;
}

/* Returns the end of the string that opens at `at`, or NULL if the text ends first. */
static const char *skip_string(const char *at, bool has_escapes)
{
	for (at++; *at; at++) {
		if ((*at == '\\' && has_escapes && at[1]) || (*at == '\'' && at[1] == '\''))
			at++;
		else if (*at == '\'')
			return at + 1;
	}
	return NULL;
}

/*
 * Returns the end of the string at `at`. A backslash escapes a quote in MySQL and not in standard
 * SQL. Where the two readings differ, the next string could be taken for SQL, so all the rest goes.
 */
static const char *skip_any_string(const char *at, bool is_escape_string)
{
	const char *end = skip_string(at, true);

	return end && (is_escape_string || end == skip_string(at, false)) ? end : at + strlen(at);
}

static const char *skip_block_comment(const char *at)
{
	size_t depth = 0;

	do {
		int change = text_starts(at, "/*") - text_starts(at, "*/");
		depth += change;
		at += change ? 2 : 1;
	} while (*at && depth);
	return at;
}

static const char *skip_number(const char *at)
{
	while (is_word(*at) || *at == '.' ||
	       ((*at == '-' || *at == '+') && tolower((unsigned char)at[-1]) == 'e'))
		at++;
	return at;
}

/* Returns the end of the literal that starts at `at`, or NULL if none does. */
static const char *skip_literal(const char *at)
{
	if (*at == '\'')
		return skip_any_string(at, false);
	if (strchr("EeNnXxBb", *at) && at[1] == '\'')
		return skip_any_string(at + 1, tolower((unsigned char)*at) == 'e');
	if (isdigit((unsigned char)*at))
		return skip_number(at);
	if (*at != '$' || isdigit((unsigned char)at[1]))
		return NULL;
	/* PostgreSQL also quotes with $$ and $tag$. */
	const char *tag_end = skip_word(at + 1);
	return *tag_end == '$' ? skip_past(tag_end + 1, at, tag_end + 1 - at) : NULL;
}

/* Returns the end of the name, parameter or symbol at `at`. */
static const char *skip_token(const char *at)
{
	if (*at == '"' || *at == '`')
		return skip_past(at + 1, at, 1);
	return is_word(*at) || *at == '$' ? skip_word(at + 1) : at + 1;
}

void redact_sql(struct buf *out, const char *sql)
{
	for (const char *at = sql, *end; *at; at = end) {
		if (text_starts(at, "--")) {
			end = at + strcspn(at, "\n");
		} else if (text_starts(at, "/*")) {
			end = skip_block_comment(at);
			buf_u8(out, ' ');
		} else if ((end = skip_literal(at))) {
			buf_u8(out, '?');
		} else {
			end = skip_token(at);
			buf_bytes(out, at, end - at);
		}
	}
}

void redact_url(struct buf *out, const char *url)
{
	buf_bytes(out, url, strcspn(url, "?#"));
}

void redact_message(struct buf *out, const char *message)
{
	/* A value may hold quotes of its own, so all from the first quote to the last one goes. */
	const char *first = strpbrk(message, "'\"("), *last = first;

	for (const char *at = first; at && *at; at++)
		last = strchr("'\")", *at) ? at : last;
	buf_bytes(out, message, first ? (size_t)(first - message) : strlen(message));
	if (first)
		buf_printf(out, "?%s", last > first ? last + 1 : "");
}

void redact_password(struct buf *out, const char *text)
{
	static const char *const keys[] = { "password", "pwd=", "psw=" };
	size_t len = strlen(text);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *key = strcasestr(text, keys[i]);
		len = key ? MIN(len, (size_t)(key - text)) : len;
	}
	buf_bytes(out, text, len);
}
