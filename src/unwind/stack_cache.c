#include "unwind/stack_cache.h"

static uint64_t word_at(const struct raw_stack *stack, uint64_t address)
{
	uint64_t word;

	memcpy(&word, stack->copy.data + (address - stack->sp), sizeof(word));
	return word;
}

bool trail_joins(struct trail *trail, const struct raw_stack *stack, const struct footprint *here)
{
	const struct footprint *steps = trail->steps.at;

	while (trail->usable && steps[trail->usable - 1].sp < here->sp)
		trail->usable--;
	if (!trail->usable)
		return false;
	size_t at = trail->usable - 1;
	if (steps[at].sp != here->sp || steps[at].ip != here->ip || steps[at].rbp != here->rbp)
		return false;
	/* Every word that is read below lies between here and the root. */
	if (here->sp < stack->sp || steps[0].sp - stack->sp > stack->copy.len) {
		trail->usable = 0;
		return false;
	}
	for (; at; at--) {
		const struct footprint *step = &steps[at], *caller = step - 1;
		if (word_at(stack, caller->sp - 8) != caller->ip ||
		    (step->rbp_slot && word_at(stack, step->rbp_slot) != caller->rbp)) {
			trail->usable = at;
			return false;
		}
	}
	return true;
}

void trail_extend(struct trail *trail, size_t kept, const footprint_list *walked)
{
	vec_reserve(&trail->steps, kept + walked->len);
	trail->steps.len = kept;
	for (size_t i = walked->len; i--;)
		trail->steps.at[trail->steps.len++] = walked->at[i];
}

bool trail_meets_chain(struct trail *trail, const struct raw_stack *stack)
{
	for (struct footprint here = { .sp = stack->sp, .rbp = stack->fp };
	     trail->usable && here.rbp >= here.sp;) {
		struct cursor record = cursor_at(stack->copy, here.rbp - stack->sp);
		here.sp = here.rbp + 16;
		here.rbp = cursor_u64(&record);
		here.ip = cursor_u64(&record);
		if (record.failed)
			return false;
		if (trail_joins(trail, stack, &here))
			return true;
	}
	return false;
}

void trail_put_frames(const struct trail *trail, frame_list *out)
{
	vec_reserve(out, out->len + trail->usable);
	for (size_t i = trail->usable; i--;)
		out->at[out->len++] = trail->steps.at[i].frame;
}

void trail_prefetch(const struct trail *trail, const struct raw_stack *stack)
{
	vec_each(step, &trail->steps) {
		uint64_t offset = step->sp - 8 - stack->sp;
		if (offset < stack->copy.len)
			__builtin_prefetch(stack->copy.data + offset);
	}
}
