#include "analysis/endpoint_names.h"

#include "analysis/attribution.h"
#include "analysis/display_name.h"
#include "analysis/votes.h"
#include "base/text.h"

struct stub {
	const struct function *function;
	struct votes routes, handlers;
	uint64_t with_route, with_handler;
};

/* A handler that is inlined leaves its own callees next to the stub. Only a lambda is surely one.
 */
static bool is_handler(const struct function *function)
{
	return function_is_user_code(function) && strstr(function->name, ".{lambda");
}

void endpoint_names_learn(struct endpoint_names *names, const struct sample *sample)
{
	struct stack stack = sample->stack;

	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct function *function = stack_function(stack, i);
		uint8_t *may_be = vec_slot(&names->may_be_stub, function->index);
		*may_be = *may_be ?: 1 + text_starts(function->name ?: "", "lambda_method");
		if (*may_be == 1 || !frame_is_endpoint_stub(stack, i))
			continue;
		struct stub *stub = map_intern_id(&names->stubs, function->index, sizeof(*stub));
		stub->function = function;
		/* Beyond a continuation, the frames are those of another request. */
		if (sample->request && sample->request->route && i < attribution_own_depth(stack)) {
			votes_add(&stub->routes, sample->request->route, 1);
			stub->with_route++;
		}
		if (i && is_handler(stack_function(stack, i - 1))) {
			votes_add(&stub->handlers, stack_function(stack, i - 1), 1);
			stub->with_handler++;
		}
		return;
	}
}

/* Two processes may have stubs of one name for different endpoints. */
static const void *clear_winner(const struct votes *votes, uint64_t count)
{
	struct vote winner = votes_winner(votes);

	return 10 * winner.weight >= 9 * count ? winner.item : NULL;
}

void endpoint_names_finish(struct endpoint_names *names)
{
	map_each(struct stub, stub, &names->stubs) {
		const struct route *route = clear_winner(&stub->routes, stub->with_route);
		const struct function *handler = clear_winner(&stub->handlers, stub->with_handler);
		auto_free char *called = handler ? display_short_name(handler) : NULL;
		auto_free char *alias = route  ? xstrdup(route->name) :
					called ? xasprintf("calls %s", called) :
						 xstrdup("an endpoint's handler");
		frames_set_alias(names->frames, stub->function, alias);
	}
}

void endpoint_names_deinit(struct endpoint_names *names)
{
	vec_free(&names->may_be_stub);
	map_clear(&names->stubs);
}
