#include "analysis/await_lines.h"

#define MAX_KNOWN 100000

struct known_line {
	const struct location *location;
	bool differs;
};

static void complete_awaiter(struct await_lines *lines, const struct route *route,
			     struct awaiter *awaiter, const struct await_site *awaited)
{
	const uintptr_t key[] = { (uintptr_t)route, (uintptr_t)awaiter->frame.function,
				  (uintptr_t)awaited, awaiter->suspensions };
	bool has_line = awaiter->location && awaiter->location->document;
	struct known_line *known =
		has_line && map_count(&lines->known) < MAX_KNOWN ?
			map_intern(&lines->known, key, sizeof(key), sizeof(*known), NULL) :
			map_find(&lines->known, key, sizeof(key));

	if (!has_line) {
		awaiter->location = known && !known->differs ? known->location : NULL;
	} else if (known) {
		known->differs |= known->location && known->location != awaiter->location;
		known->location = awaiter->location;
	}
}

void await_lines_complete(struct await_lines *lines, const struct route *route,
			  struct critical_path *path)
{
	for (lines->awaited.len = 0; lines->awaited.len < path->awaiters.len;)
		vec_push(&lines->awaited, NULL);
	/* The walk meets what a method has awaited just after the method itself. */
	for (size_t i = path->awaiters.len; i--;) {
		struct awaiter *awaiter = &path->awaiters.at[i];
		if (awaiter->outer != NO_INDEX)
			lines->awaited.at[awaiter->outer] = awaiter->site;
		if (awaiter->frame.is_user_code)
			complete_awaiter(lines, route, awaiter, lines->awaited.at[i]);
	}
	vec_each(piece, &path->pieces) {
		const struct awaiter *at = NULL;
		if (piece->location || piece->kind < TIME_SQL || !piece->function)
			continue;
		while ((at = path_next_awaiter(path, piece, at)) && !at->frame.is_user_code)
			continue;
		piece->location = at && at->frame.function == piece->function ? at->location : NULL;
	}
}

void await_lines_deinit(struct await_lines *lines)
{
	map_clear(&lines->known);
	vec_free(&lines->awaited);
}
