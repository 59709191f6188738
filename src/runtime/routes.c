#include "runtime/routes.h"

#include "base/config.h"
#include "base/text.h"

#define TRACEPOINT_SECTION "tracepoint "

static bool is_routed(const struct route *route, uint32_t id)
{
	vec_each(tracepoint, &route->tracepoints) {
		vec_each(listed, &tracepoint->ids) {
			if (*listed == id)
				return true;
		}
	}
	return false;
}

static struct error *add_ids(struct route *route, id_list *ids, const char *value)
{
	auto_free char *copy = xstrdup(value);

	for (char *rest = copy, *item; (item = text_next_item(&rest, ", \t"));) {
		uint64_t first, last;
		const char *start = strsep(&item, "-");
		if (!text_to_u64(start, 10, &first) || !text_to_u64(item ?: start, 10, &last) ||
		    first > last || last >= EVENT_IDS || last - first > 1000)
			return error_new("expected event ids or ranges, such as '1, 4-9'");
		for (uint32_t id = first; id <= last; id++) {
			if (is_routed(route, id))
				return error_new("event %u is listed twice", id);
			vec_push(ids, id);
		}
	}
	return NULL;
}

static struct error *set_flag(bool *flag, const char *value)
{
	*flag = strcasecmp(value, "yes") == 0;
	return *flag || strcasecmp(value, "no") == 0 ? NULL : error_new("expected yes or no");
}

static struct error *on_entry(void *context, const char *section, const char *key,
			      const char *value)
{
	struct route *route = context;

	if (!*section && strcmp(key, "provider") == 0) {
		replace_string(&route->provider, value);
		return NULL;
	}
	if (!*section && strcmp(key, "stream-keywords") == 0)
		return text_to_u64(value, 16, &route->stream_keywords) ?
			       NULL :
			       error_new("expected a hexadecimal number");
	if (!text_starts(section, TRACEPOINT_SECTION))
		return error_new("unknown key '%s'", key);
	const char *name = section + strlen(TRACEPOINT_SECTION);
	if (!route->tracepoints.len || strcmp(vec_last(&route->tracepoints)->name, name) != 0)
		vec_push(&route->tracepoints,
			 (struct route_tracepoint){ .name = xstrdup(name), .stacks = true });
	struct route_tracepoint *tracepoint = vec_last(&route->tracepoints);
	if (strcmp(key, "events") == 0)
		return add_ids(route, &tracepoint->ids, value);
	if (strcmp(key, "stacks") == 0)
		return set_flag(&tracepoint->stacks, value);
	if (strcmp(key, "unbounded") == 0)
		return set_flag(&tracepoint->unbounded, value);
	return error_new("unknown key '%s'", key);
}

struct error *route_parse(const char *name, const char *text, struct route *ret)
{
	*ret = (struct route){ 0 };
	struct error *err = config_parse(name, text, on_entry, ret);
	if (!err && !ret->provider)
		err = error_new("%s names no provider", name);
	if (err)
		route_deinit(ret);
	return err;
}

struct error *route_find(const char *provider, struct route *ret)
{
	*ret = (struct route){ 0 };
	for (const struct builtin_file *file = builtin_files; file->path; file++) {
		if (!text_starts(file->path, "tracepoints/") || !text_ends(file->path, ".ini"))
			continue;
		TRY(route_parse(file->path, file->text, ret));
		if (strcasecmp(ret->provider ?: "", provider) == 0)
			break;
		route_deinit(ret);
	}
	return NULL;
}

void route_deinit(struct route *route)
{
	vec_each(tracepoint, &route->tracepoints) {
		free(tracepoint->name);
		vec_free(&tracepoint->ids);
	}
	vec_free(&route->tracepoints);
	free(route->provider);
	*route = (struct route){ 0 };
}
