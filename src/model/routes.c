#include "model/routes.h"

#include <ctype.h>

#include "base/text.h"

#define OTHER_ROUTES "[other routes]"
#define MAX_VALUES 32
#define NOT_FOUND 404
#define METHOD_NOT_ALLOWED 405
/* Letters and digits are taken for a key from this length on. */
#define SHORTEST_KEY 12

/* ASP.NET Core's routing ignores letter case, so the table does too. */
static const struct route *intern(struct routes *routes, const char *name, bool is_literal)
{
	char key[MAX_ROUTE_BYTES];
	size_t len = strnlen(name, sizeof(key));

	for (size_t i = 0; i < len; i++)
		key[i] = (char)tolower((unsigned char)name[i]);
	struct route *route = map_find(&routes->by_name, key, len);
	if (route)
		return route;
	if ((routes->list.len >= MAX_ROUTES ||
	     (is_literal && routes->literal_count >= MAX_LITERAL_ROUTES)) &&
	    strcmp(name, OTHER_ROUTES) != 0)
		return intern(routes, OTHER_ROUTES, false);
	route = map_intern(&routes->by_name, key, len, sizeof(*route), NULL);
	*route = (struct route){ routes->list.len, xstrndup(name, len) };
	vec_push(&routes->list, route);
	routes->literal_count += is_literal;
	return route;
}

const struct route *routes_named(struct routes *routes, const char *name)
{
	return intern(routes, name, false);
}

static const struct route *intern_path(struct routes *routes, const struct request *request,
				       const char *path, bool is_literal)
{
	path = *path ? path : "/";
	size_t len = strlen(path);
	len -= len > 1 && path[len - 1] == '/';
	auto_free char *name = xasprintf("%s %.*s", request->method, (int)len, path);
	return intern(routes, name, is_literal);
}

const struct route *routes_from_template(struct routes *routes, const struct request *request,
					 const char *template)
{
	auto_free char *path = xasprintf("/%s", template + strspn(template, "~/"));

	return intern_path(routes, request, path, false);
}

/* The event has the path as it was sent, and the values decoded. As in routing, %2F stays. */
static char *decode_path(const char *path)
{
	struct buf out = { 0 };

	for (const char *at = path; *at; at++) {
		int byte = 0;
		if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]))
			byte = (int)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
		bool decodes = byte && byte != '/';
		buf_u8(&out, decodes ? byte : *at);
		at += decodes ? 2 : 0;
	}
	return buf_string(&out);
}

struct value {
	const char *key, *text;
};

/* Splits "[id, 42],[page, 2]" in place, and returns the number of values. */
static size_t split_values(char *list, struct value values[MAX_VALUES])
{
	size_t count = 0;

	for (char *at = list, *next; at && *at == '[' && count < MAX_VALUES; at = next) {
		char *end = strstr(at, "],["), *comma = strstr(at, ", ");
		next = end ? end + 2 : NULL;
		end = end ?: at + strlen(at) - 1;
		if (!comma || comma + 2 > end)
			continue;
		*comma = *end = '\0';
		values[count++] = (struct value){ at + 1, comma + 2 };
	}
	return count;
}

bool route_values_have_action(const char *values)
{
	return (strstr(values, "[controller, ") && strstr(values, "[action, ")) ||
	       strstr(values, "[page, /");
}

/* MVC's own values choose the endpoint, so they stay in the route as they are. */
static bool chooses_endpoint(const char *key)
{
	return strcmp(key, "controller") == 0 || strcmp(key, "action") == 0 ||
	       strcmp(key, "area") == 0 || strcmp(key, "page") == 0;
}

static bool is_slash(char c)
{
	return !c || c == '/';
}

static bool is_separator(char c)
{
	return !isalnum((unsigned char)c);
}

static bool is_anything(char c)
{
	return true;
}

/*
 * Returns the last place of `text` in the first `limit` bytes of `path`, or NULL. Whole segments
 * come first, then parts of one such as {name}.{extension} or v{version}.
 */
static const char *find_value(const char *path, size_t limit, const char *text)
{
	static bool (*const boundaries[])(char) = { is_slash, is_separator, is_anything };
	size_t len = strlen(text);

	for (size_t i = 0; len && len < limit && i < ARRAY_SIZE(boundaries); i++) {
		for (const char *at = path + limit - len; at > path; at--) {
			if (boundaries[i](at[-1]) && boundaries[MIN(i, 1)](at[len]) &&
			    strncmp(at, text, len) == 0)
				return at;
		}
	}
	return NULL;
}

const struct route *routes_from_values(struct routes *routes, const struct request *request)
{
	auto_free char *list = xstrdup(request->route_values);
	auto_free char *path = decode_path(request->path);
	bool is_mvc = route_values_have_action(list), is_literal = true;
	struct value values[MAX_VALUES];
	size_t limit = strlen(path);

	/* The values are in the template's order. A default value is not in the path. */
	for (size_t i = split_values(list, values); i--;) {
		const char *at = is_mvc && chooses_endpoint(values[i].key) ?
					 NULL :
					 find_value(path, limit, values[i].text);
		if (!at)
			continue;
		auto_free char *old = path;
		limit = at - old;
		path = xasprintf("%.*s{%s}%s", (int)limit, old, values[i].key,
				 at + strlen(values[i].text));
		is_literal = false;
	}
	return intern_path(routes, request, path, is_literal);
}

static bool looks_like_id(const char *segment, size_t len)
{
	size_t digits = 0, letters = 0;

	for (size_t i = 0; i < len; i++) {
		digits += isdigit((unsigned char)segment[i]) != 0;
		letters += isalpha((unsigned char)segment[i]) != 0;
	}
	return digits && (!letters || (len >= SHORTEST_KEY && 4 * digits >= letters));
}

void path_put_without_ids(struct buf *out, const char *path)
{
	while (*path) {
		size_t len = *path == '/' ? 1 : strcspn(path, "/");
		if (looks_like_id(path, len))
			buf_text(out, "{id}");
		else
			buf_bytes(out, path, len);
		path += len;
	}
}

/* Whether `name` is the route's name, with any text in the place of each parameter. */
static bool fits_template(const char *template, const char *name)
{
	while (*template && *name) {
		bool is_parameter = *template == '{';
		if (!is_parameter &&
		    tolower((unsigned char)*template) != tolower((unsigned char)*name))
			return false;
		template += is_parameter ? strcspn(template, "/") : 1;
		name += is_parameter ? strcspn(name, "/") : 1;
	}
	return !*template && !*name;
}

const struct route *routes_guess(struct routes *routes, const struct request *request)
{
	auto_free char *name = xasprintf("%s %s", request->method, request->path);
	auto_vec struct buf path = { 0 };
	const struct route *best = NULL;

	if (request->status == NOT_FOUND || request->status == METHOD_NOT_ALLOWED)
		return intern_path(routes, request, "[no route]", false);
	/* With a status, we would have been told of an endpoint. So a middleware has answered. */
	for (size_t i = 0; !request->status && i < routes->list.len; i++) {
		const struct route *route = routes->list.at[i];
		if (fits_template(route->name, name) && (!best || !strchr(route->name, '{')))
			best = route;
	}
	if (best)
		return best;
	path_put_without_ids(&path, request->path);
	return intern_path(routes, request, buf_string(&path), true);
}

void routes_deinit(struct routes *routes)
{
	vec_each(route, &routes->list)
		free((*route)->name);
	vec_free(&routes->list);
	map_clear(&routes->by_name);
}
