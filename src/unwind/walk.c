#include "unwind/walk.h"

#include "base/text.h"

struct site *walk_site(struct walk *walk, uint64_t address, bool interrupted)
{
	struct site *site = rule_cache_find(&walk->unwinder->rules, address, interrupted,
					    walk->time, walk->final);

	walk->unresolved |= !site;
	return site;
}

bool walk_follows_call(struct walk *walk, uint64_t address)
{
	uint8_t before[CALL_WINDOW];

	/* Most words on a stack are not code, and no later event will make them so. */
	if (!address_space_is_mapped(walk->space, address - 1, walk->time))
		return false;
	struct site *site = walk_site(walk, address, false);
	if (site && site->follows_call < 0) {
		struct code code =
			address_space_look_up(walk->space, address - 1, walk->time, true);
		site->follows_call = (int8_t)(address_space_read_code(walk->space, &code,
								      address - sizeof(before),
								      before, sizeof(before)) &&
					      (IS_X86_64 ? ends_with_call(before) :
							   ends_with_arm64_call(before)));
	}
	return site && site->follows_call;
}

bool walk_add(struct walk *walk, const struct location *frame)
{
	if (walk->out->len >= MAX_STACK_DEPTH - 1)
		return false;
	vec_push(walk->out, frame);
	return true;
}

void walk_learn_root(struct walk *walk, uint64_t address, size_t from_end)
{
	struct root_tail *tail = &walk->unwinder->roots[from_end - 1];

	if (tail->address == address || walk->out->len <= from_end)
		return;
	const struct location **frames = vec_last(walk->out) - from_end;
	/* The main thread's root is in the program, and any other thread's in libc. */
	if (!text_starts(frames[0]->function->module->name, "libc.so") ||
	    frames[1]->function->module != frames[0]->function->module ||
	    (from_end == 2 && frames[2]->function->module == frames[0]->function->module))
		return;
	tail->address = address;
	memcpy(tail->frames, frames + 1, from_end * sizeof(*frames));
}

bool walk_add_root(struct walk *walk, uint64_t address)
{
	for (size_t len = 1; len <= ARRAY_SIZE(walk->unwinder->roots); len++) {
		const struct root_tail *tail = &walk->unwinder->roots[len - 1];
		if (tail->address == address)
			return walk_add(walk, tail->frames[0]) &&
			       (len == 1 || walk_add(walk, tail->frames[1]));
	}
	return false;
}
