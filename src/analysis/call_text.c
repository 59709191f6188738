#include "analysis/call_text.h"

#include <ctype.h>

#include "base/text.h"
#include "clr/redact.h"
#include "model/routes.h"

#define LIST "?, ..."
#define ROW "(" LIST ")"

const char *call_kind_name(enum call_kind kind)
{
	static const char *const names[CALL_KINDS] = { "sql", "http", "dns", "connect", "tls" };
	return names[kind];
}

/* Returns the end of the ?, @name or $1 at `at`, or NULL if there is none. */
static const char *skip_value(const char *at)
{
	if (*at != '?' && *at != '@' && *at != '$')
		return NULL;
	for (at++; isalnum((unsigned char)*at) || *at == '_';)
		at++;
	return at;
}

/* Returns the end of the two or more values at `at` that commas part, or NULL. */
static const char *skip_list(const char *at)
{
	const char *end = NULL;

	for (at = skip_value(at); at && *at == ',';) {
		at = skip_value(at + 1 + strspn(at + 1, " \t\r\n"));
		end = at ?: end;
	}
	return end;
}

static void put_sql(struct buf *out, const char *sql)
{
	auto_vec struct buf redacted = { 0 };
	size_t start = out->len;

	redact_sql(&redacted, sql);
	for (const char *at = text_trim(buf_string(&redacted)), *end; *at; at = end) {
		if ((end = skip_list(at))) {
			buf_text(out, LIST);
		} else if ((end = at + strspn(at, " \t\r\n")) > at) {
			buf_u8(out, ' ');
		} else {
			buf_u8(out, *at);
			end = at + 1;
		}
		/* The rows of one INSERT count as one. */
		if (*at == ')' && text_ends(buf_string(out) + start, ROW ", " ROW))
			out->len -= strlen(", " ROW);
	}
}

void call_put_normal_text(struct buf *out, const struct call *call)
{
	if (call->kind == CALL_SQL) {
		put_sql(out, call->text);
	} else if (call->kind == CALL_HTTP) {
		auto_vec struct buf url = { 0 };
		redact_url(&url, call->text);
		const char *text = buf_string(&url), *host = strstr(text, "://") ?: text;
		const char *path = strchrnul(host + strspn(host, ":/"), '/');
		buf_bytes(out, text, path - text);
		path_put_without_ids(out, path);
	} else {
		buf_text(out, call->text);
	}
}
