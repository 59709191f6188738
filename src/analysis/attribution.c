#include "analysis/attribution.h"

#include "base/text.h"
#include "clr/libraries.h"

bool function_is_user_code(const struct function *function)
{
	return function->kind == MODULE_MANAGED && function->name &&
	       !assembly_is_library(function->module->name) &&
	       !text_starts(function->name, "IL_STUB_");
}

/*
 * Whether `function` runs the code that awaited a task. That code is the logical caller of the
 * frames further out, which have only completed the task, so they are not to blame for it.
 */
static bool runs_continuations(const struct function *function)
{
	return function->kind == MODULE_MANAGED && function->name &&
	       (text_starts(function->name, "System.Threading.Tasks.Task.RunContinuations(") ||
		text_starts(function->name,
			    "System.Threading.Tasks.AwaitTaskContinuation.RunOrScheduleAction("));
}

bool function_starts_state_machine(const struct function *function, const struct function *callee)
{
	size_t len = function->name ? strcspn(function->name, "(") : 0;

	return len && callee->name && strncmp(function->name, callee->name, len) == 0 &&
	       text_starts(callee->name + len, ".MoveNext(");
}

uint32_t attribution_own_depth(struct stack stack)
{
	uint32_t depth = 0;

	while (depth < stack.depth && !runs_continuations(stack_function(stack, depth)))
		depth++;
	return depth;
}

bool frame_is_endpoint_stub(struct stack stack, uint32_t index)
{
	const struct function *function = stack_function(stack, index);

	/* EF Core and others compile expressions too. Before .NET 9, the parameters have no types.
	 */
	return function->kind == MODULE_MANAGED &&
	       text_starts(function->name ?: "", "lambda_method") &&
	       (strstr(function->name, "HttpContext") ||
		(index + 1 < stack.depth &&
		 text_starts(stack_function(stack, index + 1)->module->name,
			     "Microsoft.AspNetCore.")));
}

/*
 * Whether the frames further out than `index` are not to blame for those up to it. An endpoint's
 * handler may be inlined in its stub, and then the user's frames beyond that are only middleware.
 */
static bool ends_blame(struct stack stack, uint32_t index)
{
	return runs_continuations(stack_function(stack, index)) ||
	       frame_is_endpoint_stub(stack, index);
}

/* Returns the index of the first frame of user code from `first` outwards, or else `otherwise`. */
static uint32_t find_user_frame(struct stack stack, uint32_t first, uint32_t otherwise)
{
	for (uint32_t i = first; i < stack.depth && !ends_blame(stack, i); i++) {
		if (function_is_user_code(stack_function(stack, i)))
			return i;
	}
	return otherwise;
}

uint32_t attribution_line_frame(struct stack stack, uint32_t self)
{
	uint32_t i = 0;

	while (i < stack.depth && !stack.frames[i]->document && !ends_blame(stack, i))
		i++;
	if (i < stack.depth && stack.frames[i]->document)
		return i;
	return find_user_frame(stack, 0,
			       i < stack.depth && frame_is_endpoint_stub(stack, i) ? i : self);
}

uint32_t attribution_user_frame(struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++) {
		if (stack_function(stack, i)->kind == MODULE_MANAGED)
			return find_user_frame(stack, i, i);
	}
	return 0;
}

uint32_t attribution_waiting_frame(struct stack stack, enum state state,
				   const struct stack_reason *reason)
{
	return state == STATE_IDLE ? reason->caller :
				     find_user_frame(stack, reason->caller, reason->caller);
}
