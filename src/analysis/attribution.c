#include "analysis/attribution.h"

#include "base/text.h"

/* The starts of the names of assemblies that few of dntrace's users have written. */
static const char *const libraries[] = {
	"System.",
	"Microsoft.AspNetCore",
	"Microsoft.Extensions.",
	"Microsoft.EntityFrameworkCore",
	"Microsoft.Data.",
	"Microsoft.Win32.",
	"Microsoft.CSharp",
	"Microsoft.IdentityModel.",
	"Microsoft.Net.Http.",
	"Anonymously Hosted",
	"FSharp.Core",
	"Npgsql",
	"MySqlConnector",
	"SQLitePCLRaw.",
	"Dapper",
	"StackExchange.Redis",
	"MongoDB.",
	"Newtonsoft.Json",
	"Google.Protobuf",
	"Grpc.",
	"Serilog",
	"OpenTelemetry",
};

bool function_is_user_code(const struct function *function)
{
	const char *assembly = function->module->name;

	if (function->kind != MODULE_MANAGED || !function->name)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (text_starts(assembly, libraries[i]))
			return false;
	}
	return !text_starts(function->name, "IL_STUB_");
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

/* Returns the index of the first frame of user code from `first` outwards, or else `otherwise`. */
static uint32_t find_user_frame(struct stack stack, uint32_t first, uint32_t otherwise)
{
	for (uint32_t i = first; i < stack.depth; i++) {
		if (function_is_user_code(stack_function(stack, i)))
			return i;
		if (runs_continuations(stack_function(stack, i)))
			break;
	}
	return otherwise;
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
