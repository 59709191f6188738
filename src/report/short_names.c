#include "report/short_names.h"

#include "report/report.h"

/* Task.RunContinuations is not listed, because it shows that its callee is not a plain call. */
static const char *const plumbing[] = {
	"System.Runtime.CompilerServices.AsyncMethodBuilderCore.",
	"System.Runtime.CompilerServices.AsyncTaskMethodBuilder",
	"System.Runtime.CompilerServices.AsyncValueTaskMethodBuilder",
	"System.Runtime.CompilerServices.AsyncVoidMethodBuilder",
	"System.Runtime.CompilerServices.AsyncIteratorMethodBuilder",
	"System.Runtime.CompilerServices.PoolingAsyncValueTaskMethodBuilder",
	"System.Runtime.CompilerServices.YieldAwaitable",
	"System.Threading.ExecutionContext.Run",
	"System.Threading.Tasks.AwaitTaskContinuation.",
	"System.Threading.Tasks.Sources.ManualResetValueTaskSourceCore",
	"System.Threading.Tasks.Task.Execute",
	"System.Threading.Tasks.Task.Finish",
	"System.Threading.Tasks.Task.InnerInvoke",
	"System.Threading.Tasks.Task.TrySetResult",
};

bool function_is_async_plumbing(const struct function *function)
{
	if (function->kind != MODULE_MANAGED || !function->name)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(plumbing); i++) {
		if (text_starts(function->name, plumbing[i]))
			return true;
	}
	return text_starts(function->name, "System.Threading.Tasks.Task<") &&
	       (strstr(function->name, ">.TrySetResult(") ||
		strstr(function->name, ">.InnerInvoke("));
}

/* Appends `name` up to its parameters, without type arguments. "<Main>$" is a name, and stays. */
static void put_bare_name(struct buf *out, const char *name)
{
	size_t depth = 0;

	for (const char *c = name; *c && (depth || *c != '('); c++) {
		if (*c == '<' && (depth || (c > name && c[-1] != '.' && c[-1] != '<')))
			depth++;
		else if (*c == '>' && depth)
			depth--;
		else if (!depth)
			buf_u8(out, *c);
	}
}

char *function_short_name(const struct function *function)
{
	auto_vec struct buf bare = { 0 };

	if (function->kind != MODULE_MANAGED || !function->name)
		return short_label(function, 0);
	put_bare_name(&bare, function->name);
	const char *name = buf_string(&bare), *start = name + strlen(name);
	/* A MoveNext or a lambda is named after a method or an enumerator, which needs its type. */
	for (int parts = text_ends(name, ".MoveNext") || text_ends(name, "}") ? 3 : 2; start > name;
	     start--) {
		bool is_separator = start[-1] == '.' && (start - 1 == name || start[-2] != '.');
		if (is_separator && !--parts)
			break;
	}
	return xstrdup(start);
}
