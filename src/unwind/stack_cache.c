#include "unwind/stack_cache.h"

static uint64_t word_at(const struct raw_stack *stack, uint64_t address)
{
	uint64_t word;

	memcpy(&word, stack->copy.data + (address - stack->sp), sizeof(word));
	return word;
}

bool stack_cache_joins(struct stack_cache *stack_cache, const struct raw_stack *stack,
		       const struct cached_frame *here)
{
	const struct cached_frame *steps = stack_cache->steps.at;

	while (stack_cache->usable && steps[stack_cache->usable - 1].sp < here->sp)
		stack_cache->usable--;
	if (!stack_cache->usable)
		return false;
	size_t at = stack_cache->usable - 1;
	if (steps[at].sp != here->sp || steps[at].ip != here->ip || steps[at].rbp != here->rbp)
		return false;
	/* Every word that is read below lies between here and the root. */
	if (here->sp < stack->sp || steps[0].sp - stack->sp > stack->copy.len) {
		stack_cache->usable = 0;
		return false;
	}
	for (; at; at--) {
		const struct cached_frame *step = &steps[at], *caller = step - 1;
		if (word_at(stack, caller->sp - 8) != caller->ip ||
		    (step->rbp_slot && word_at(stack, step->rbp_slot) != caller->rbp)) {
			stack_cache->usable = at;
			return false;
		}
	}
	return true;
}

void stack_cache_extend(struct stack_cache *stack_cache, size_t kept,
			const cached_frame_list *walked)
{
	vec_reserve(&stack_cache->steps, kept + walked->len);
	stack_cache->steps.len = kept;
	for (size_t i = walked->len; i--;)
		stack_cache->steps.at[stack_cache->steps.len++] = walked->at[i];
}

bool stack_cache_meets_chain(struct stack_cache *stack_cache, const struct raw_stack *stack)
{
	for (struct cached_frame here = { .sp = stack->sp, .rbp = stack->fp };
	     stack_cache->usable && here.rbp >= here.sp;) {
		struct cursor record = cursor_at(stack->copy, here.rbp - stack->sp);
		here.sp = here.rbp + 16;
		here.rbp = cursor_u64(&record);
		here.ip = cursor_u64(&record);
		if (record.failed)
			return false;
		if (stack_cache_joins(stack_cache, stack, &here))
			return true;
	}
	return false;
}

void stack_cache_put_frames(const struct stack_cache *stack_cache, location_list *out)
{
	vec_reserve(out, out->len + stack_cache->usable);
	for (size_t i = stack_cache->usable; i--;)
		out->at[out->len++] = stack_cache->steps.at[i].frame;
}

void stack_cache_prefetch(const struct stack_cache *stack_cache, const struct raw_stack *stack)
{
	vec_each(step, &stack_cache->steps) {
		uint64_t offset = step->sp - 8 - stack->sp;
		if (offset < stack->copy.len)
			__builtin_prefetch(stack->copy.data + offset);
	}
}
