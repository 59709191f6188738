#include "report/async_plumbing.h"
#include "base/text.h"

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
