#include "analysis/attribution.h"

#include "base/text.h"

bool function_is_user_code(const struct function *function)
{
	const char *assembly = function->module->name;

	return function->kind == MODULE_MANAGED && function->name &&
	       !text_starts(function->name, "IL_STUB_") && !text_starts(assembly, "System.") &&
	       !text_starts(assembly, "Microsoft.AspNetCore") &&
	       !text_starts(assembly, "Microsoft.Extensions.") &&
	       !text_starts(assembly, "Anonymously Hosted");
}

uint32_t attribution_user_frame(struct stack stack)
{
	uint32_t managed = stack.depth;

	for (uint32_t i = 0; i < stack.depth; i++) {
		if (function_is_user_code(stack_function(stack, i)))
			return i;
		if (stack_function(stack, i)->kind == MODULE_MANAGED)
			managed = MIN(managed, i);
	}
	return managed < stack.depth ? managed : 0;
}

uint32_t attribution_waiting_frame(struct stack stack, enum state state,
				   const struct stack_reason *reason)
{
	for (uint32_t i = reason->caller; state != STATE_IDLE && i < stack.depth; i++) {
		if (function_is_user_code(stack_function(stack, i)))
			return i;
	}
	return reason->caller;
}
