#include "config/tracepoint_map.h"

#include <ctype.h>

#include "base/config.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MAX_IDS 2000
#define MAX_TRACEPOINTS 64
#define MAX_NAME 36 /* inih cuts a longer section name short */
#define TRACEPOINT_SECTION "tracepoint "

bool id_list_has(const id_list *ids, uint32_t id)
{
	vec_each(listed, ids) {
		if (*listed == id)
			return true;
	}
	return false;
}

static bool is_mapped(const struct tracepoint_map *map, uint32_t id)
{
	vec_each(tracepoint, &map->tracepoints) {
		if (id_list_has(&tracepoint->ids, id))
			return true;
	}
	return false;
}

/*
 * Appends the listed event ids to `ids`. An id may be in only one of the tracepoints of `map`,
 * which is NULL when `ids` is an allow or deny list.
 */
static struct error *add_ids(struct tracepoint_map *map, id_list *ids, const char *value)
{
	auto_free char *copy = xstrdup(value);

	for (char *rest = copy, *item; (item = text_next_item(&rest, ", \t"));) {
		uint64_t first, last;
		const char *start = strsep(&item, "-");
		if (!text_to_u64(start, 10, &first) || !text_to_u64(item ?: start, 10, &last) ||
		    first > last || last >= EVENT_IDS)
			return error_new("expected event ids or ranges, such as '1, 4-9'");
		for (uint32_t id = first; id <= last; id++) {
			if (ids->len >= MAX_IDS)
				return error_new("over %d events are listed", MAX_IDS);
			if (map ? is_mapped(map, id) : id_list_has(ids, id))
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

struct parser {
	tracepoint_map_list *tracepoint_maps;
	size_t first;	 /* The index of the first map that came from this file. */
	bool in_default; /* The last tracepoint came from the `tracepoint` key, not a section. */
};

static struct error *add_tracepoint(const struct parser *p, const char *name)
{
	struct tracepoint_map *map = vec_last(p->tracepoint_maps);
	size_t len = strlen(name);

	if (!len || len > MAX_NAME || isdigit((unsigned char)*name) ||
	    strspn(name, NAME_CHARACTERS) != len)
		return error_new("a tracepoint's name must be 1 to %d letters, digits and "
				 "underscores, and must not start with a digit",
				 MAX_NAME);
	/* A record does not name its provider, so two providers cannot share a tracepoint. */
	for (size_t i = p->first; i < p->tracepoint_maps->len; i++) {
		vec_each(tracepoint, &p->tracepoint_maps->at[i].tracepoints) {
			if (strcmp(tracepoint->name, name) == 0)
				return error_new("the tracepoint '%s' is named twice", name);
		}
	}
	if (map->tracepoints.len >= MAX_TRACEPOINTS)
		return error_new("a provider has at most %d tracepoints", MAX_TRACEPOINTS);
	vec_push(&map->tracepoints,
		 (struct tracepoint_spec){ .name = xstrdup(name), .stacks = true });
	return NULL;
}

static struct error *set_provider_key(struct parser *p, const char *key, const char *value)
{
	struct tracepoint_map *map = vec_last(p->tracepoint_maps);

	if (strcmp(key, "stream-keywords") == 0)
		return text_to_u64(value, 16, &map->stream_keywords) ?
			       NULL :
			       error_new("expected a hexadecimal number");
	if (strcmp(key, "allow") == 0 || strcmp(key, "deny") == 0)
		return add_ids(NULL, *key == 'a' ? &map->allowed : &map->denied, value);
	if (strcmp(key, "tracepoint") != 0)
		return error_new("unknown key '%s'; a provider has tracepoint, allow, deny and "
				 "stream-keywords",
				 key);
	if (map->tracepoints.len)
		return error_new("the key 'tracepoint' may appear only once for a provider, and "
				 "before its [tracepoint NAME] sections");
	p->in_default = true;
	return add_tracepoint(p, value);
}

static struct error *on_entry(void *context, const char *section, const char *key,
			      const char *value)
{
	struct parser *p = context;

	if (strcmp(key, "provider") == 0 ||
	    (strcmp(key, "name") == 0 && strcmp(section, "provider") == 0)) {
		vec_push(p->tracepoint_maps, (struct tracepoint_map){ .provider = xstrdup(value) });
		return NULL;
	}
	if (p->tracepoint_maps->len == p->first)
		return error_new("expected 'provider = NAME' first");
	if (!*section || strcmp(section, "provider") == 0)
		return set_provider_key(p, key, value);
	if (!text_starts(section, TRACEPOINT_SECTION))
		return error_new("expected [provider] or [tracepoint NAME], not [%s]", section);
	struct tracepoint_map *map = vec_last(p->tracepoint_maps);
	const char *name = section + strlen(TRACEPOINT_SECTION);
	if (!map->tracepoints.len || p->in_default ||
	    strcmp(vec_last(&map->tracepoints)->name, name) != 0) {
		if (strcmp(key, "events") != 0 || !*value)
			return error_new("a tracepoint's section must start with 'events = IDS'");
		TRY(add_tracepoint(p, name));
	}
	p->in_default = false;
	struct tracepoint_spec *tracepoint = vec_last(&map->tracepoints);
	if (strcmp(key, "events") == 0)
		return add_ids(map, &tracepoint->ids, value);
	if (strcmp(key, "stacks") == 0)
		return set_flag(&tracepoint->stacks, value);
	if (strcmp(key, "unbounded") == 0)
		return set_flag(&tracepoint->unbounded, value);
	return error_new("unknown key '%s'; a tracepoint has events, stacks and unbounded", key);
}

struct error *tracepoint_maps_parse(const char *name, const char *text, tracepoint_map_list *out)
{
	struct parser parser = { out, out->len, false };

	TRY(config_parse(name, text, on_entry, &parser));
	return out->len > parser.first ? NULL :
					 error_with(STATUS_ARGUMENT, "%s names no provider", name);
}

struct error *tracepoint_maps_add_builtin(tracepoint_map_list *out)
{
	for (const struct builtin_file *file = builtin_files; file->path; file++) {
		if (text_starts(file->path, "tracepoints/") && text_ends(file->path, ".ini"))
			TRY(tracepoint_maps_parse(file->path, file->text, out));
	}
	return NULL;
}

const struct tracepoint_map *tracepoint_maps_find(const tracepoint_map_list *tracepoint_maps,
						  const char *provider)
{
	vec_each(map, tracepoint_maps) {
		if (strcasecmp(map->provider, provider) == 0)
			return map;
	}
	return NULL;
}

void tracepoint_maps_free(tracepoint_map_list *tracepoint_maps)
{
	vec_each(map, tracepoint_maps) {
		vec_each(tracepoint, &map->tracepoints) {
			free(tracepoint->name);
			vec_free(&tracepoint->ids);
		}
		vec_free(&map->tracepoints);
		vec_free(&map->allowed);
		vec_free(&map->denied);
		free(map->provider);
	}
	vec_free(tracepoint_maps);
}
