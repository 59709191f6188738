#include "analysis/await_names.h"

#include "analysis/attribution.h"
#include "base/text.h"

#define MAX_SEEN 200000

static uint64_t key_of(const struct route *route, const struct function *function)
{
	return (uint64_t)route->index << 32 | function->index;
}

void await_names_learn(struct await_names *names, const struct route *route, struct stack stack)
{
	for (uint32_t i = 0, end = attribution_own_depth(stack); i < end; i++) {
		const struct function *function = stack_function(stack, i);
		uint8_t *is_async = vec_slot(&names->is_async, function->index);
		if (!*is_async)
			*is_async = 1 + text_ends(function->name ?: "", ".MoveNext()");
		if (*is_async == 2 && map_count(&names->seen) < MAX_SEEN)
			map_intern_id(&names->seen, key_of(route, function), 0);
	}
}

static const struct function *label_of(struct await_names *names, const struct await_site *site,
				       bool is_user_code)
{
	auto_free char *text =
		site->kind == SITE_QUEUED ? xstrdup("[queued for the thread pool]") :
		is_user_code ? xasprintf("[one of %u methods named %s]", site->count, site->name) :
			       xasprintf("[%s]", site->name);

	return frames_marker(names->frames, text)->function;
}

struct await_frame await_names_frame(struct await_names *names, const struct route *route,
				     const struct await_site *site)
{
	const struct function *method = site->count == 1 ? site->methods[0] : NULL;
	uint32_t seen = 0, of_users = 0;

	for (uint32_t i = 0; site->count > 1 && i < site->count; i++) {
		of_users += function_is_user_code(site->methods[i]);
		if (map_find_id(&names->seen, key_of(route, site->methods[i])))
			method = seen++ ? NULL : site->methods[i];
	}
	if (method)
		return (struct await_frame){ method, function_is_user_code(method) };
	bool is_user_code = of_users && of_users == site->count;
	return (struct await_frame){ label_of(names, site, is_user_code), is_user_code };
}

void await_names_deinit(struct await_names *names)
{
	map_clear(&names->seen);
	vec_free(&names->is_async);
}
