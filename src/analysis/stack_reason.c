#include "analysis/stack_reason.h"

#include "base/text.h"

/* A function's role in a wait. A role is one of these, or a blocked `enum state`. */
enum {
	ROLE_UNSEEN = 0,
	ROLE_NONE = STATES,
	ROLE_NEUTRAL, /* It lies between the caller and the wait, and says nothing of the reason. */
	ROLE_TASK_WAIT,
	ROLE_TASK, /* It is a wait for a task if it has called a wait, and is otherwise neutral. */
	ROLE_FUTEX,
};

/*
 * This is added to the role of a method that has one way to block. The native code below it has
 * that role wherever it occurs. A SemaphoreSlim, in contrast, may sleep or wait.
 */
#define PRIMITIVE 0x80

struct pattern {
	uint8_t role;
	const char *text;
};

/* These match the start of a name. The first match counts. */
static const struct pattern managed_patterns[] = {
	{ STATE_IDLE, "System.Threading.PortableThreadPool." },
	{ STATE_IDLE, "System.Threading.TimerQueue.TimerThread" },
	{ STATE_IDLE, "System.Net.Sockets.SocketAsyncEngine." },
	{ STATE_IDLE, "System.Diagnostics.Tracing.CounterGroup.PollForValues" },
	{ STATE_IDLE, "System.Diagnostics.Metrics.AggregationManager.CollectWorker" },
	{ STATE_IDLE, "System.IO.FileSystemWatcher.RunningInstance." },
	{ STATE_IDLE,
	  "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Infrastructure.Heartbeat." },
	{ STATE_IDLE, "Microsoft.Extensions.Logging.Console.ConsoleLoggerProcessor.TryDequeue" },
	{ STATE_IDLE,
	  "Microsoft.Extensions.Logging.Console.ConsoleLoggerProcessor.ProcessLogQueue" },
	{ STATE_IDLE, "Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions." },
	{ STATE_IDLE, "Microsoft.AspNetCore.Builder.WebApplication.Run(" },
	{ STATE_GC, "System.GC.Collect" },
	{ STATE_GC, "System.GC._Collect" },
	{ STATE_GC, "System.GC.WaitForPendingFinalizers" },
	{ STATE_GC, "System.GC._WaitForPendingFinalizers" },
	{ ROLE_NEUTRAL, "System.Threading.Thread.StartCallback" },
	{ STATE_SLEEP | PRIMITIVE, "System.Threading.Thread.Sleep" },
	{ STATE_WAIT | PRIMITIVE, "System.Threading.Thread.Join" },
	{ STATE_LOCK | PRIMITIVE, "System.Threading.Monitor.Enter" },
	{ STATE_LOCK | PRIMITIVE, "System.Threading.Monitor.TryEnter" },
	{ STATE_LOCK | PRIMITIVE, "System.Threading.Monitor.ReliableEnter" },
	{ STATE_LOCK, "System.Threading.Lock." },
	{ STATE_LOCK, "System.Threading.SpinLock." },
	{ STATE_LOCK, "System.Threading.LowLevelLock." },
	{ STATE_LOCK, "System.Threading.ReaderWriterLock" },
	{ ROLE_TASK_WAIT, "System.Threading.Tasks.Task.Spin" },
	{ ROLE_TASK_WAIT, "System.Threading.Tasks.Task.InternalWait" },
	{ ROLE_TASK_WAIT, "System.Threading.Tasks.Task.Wait" },
	{ ROLE_TASK, "System.Threading.Tasks.Task<" },
	{ ROLE_TASK, "System.Threading.Tasks.ValueTask" },
	{ ROLE_TASK, "System.Runtime.CompilerServices.TaskAwaiter" },
	{ ROLE_TASK, "System.Runtime.CompilerServices.ValueTaskAwaiter" },
	{ ROLE_TASK, "System.Runtime.CompilerServices.ConfiguredTaskAwaitable" },
	{ STATE_WAIT | PRIMITIVE, "System.Threading.Monitor.Wait" },
	{ STATE_WAIT | PRIMITIVE, "System.Threading.Monitor.ObjWait" },
	{ STATE_WAIT | PRIMITIVE, "System.Threading.WaitHandle." },
	{ STATE_WAIT, "System.Threading.ManualResetEventSlim.Wait" },
	{ STATE_WAIT, "System.Threading.SemaphoreSlim.Wait" },
	{ STATE_WAIT, "System.Threading.CountdownEvent.Wait" },
	{ STATE_WAIT, "System.Threading.Barrier." },
	{ STATE_WAIT, "System.Threading.LowLevelLifoSemaphore." },
	{ STATE_WAIT, "System.Threading.LowLevelMonitor." },
	/* From .NET 11, managed code implements sleeps, monitors and wait handles. */
	{ STATE_SLEEP, "System.Threading.WaitSubsystem.Sleep" },
	{ STATE_SLEEP, "System.Threading.WaitSubsystem.UninterruptibleSleep" },
	{ STATE_SLEEP, "System.Threading.WaitSubsystem.ThreadWaitInfo.Sleep" },
	{ STATE_SLEEP, "System.Threading.WaitSubsystem.ThreadWaitInfo.UninterruptibleSleep" },
	{ ROLE_NEUTRAL, "System.Threading.WaitSubsystem.ThreadWaitInfo." },
	{ STATE_WAIT, "System.Threading.WaitSubsystem." },
	{ STATE_WAIT, "System.Threading.Condition." },
	{ STATE_WAIT, "System.Threading.LowLevelThreadBlocker." },
	{ STATE_WAIT, "System.Threading.LowLevelFutex." },
	{ STATE_WAIT, "System.Collections.Concurrent.BlockingCollection" },
	{ STATE_WAIT, "System.Diagnostics.Process.WaitForExit" },
	/* A synchronous socket call may wait on an event that the socket engine sets. */
	{ STATE_IO, "System.Net." },
	{ ROLE_NEUTRAL, "System.Threading.SpinWait." },
	{ ROLE_NEUTRAL, "System.Threading.Thread.PollGC" },
	{ ROLE_NEUTRAL, "System.Diagnostics.ProcessWaitState." },
	{ ROLE_NEUTRAL, "System.IO." },
	{ ROLE_NEUTRAL, "System.Console" },
	{ ROLE_NEUTRAL, "Interop." },
	{ ROLE_NEUTRAL, "IL_STUB_" },
};

/* These match anywhere in a name. Native AOT methods are native symbols, spelt as here. */
static const struct pattern native_patterns[] = {
	/* Plain lll_lock_wait is not listed, as a wait for a condition variable ends in it too. */
	{ STATE_LOCK, "lll_lock_wait_private" },
	{ STATE_LOCK, "pthread_mutex_lock" },
	{ STATE_LOCK, "pthread_rwlock_" },
	{ STATE_LOCK, "System_Threading_Lock__" },
	{ STATE_SLEEP, "System_Threading_Thread__Sleep" },
	{ STATE_IDLE, "PortableThreadPool_WorkerThread__WorkerThreadStart" },
};

static const struct pattern kernel_patterns[] = {
	{ ROLE_FUTEX, "futex" },
	{ STATE_SLEEP, "nanosleep" },
	{ STATE_WAIT, "do_wait" },
	{ STATE_WAIT, "sigtimedwait" },
	{ STATE_WAIT, "sigsuspend" },
	{ STATE_WAIT, "sys_pause" },
	{ STATE_LOCK, "sys_flock" },
	{ STATE_LOCK, "locks_lock_" },
	{ STATE_IO, "io_schedule" },
	{ STATE_IO, "folio_wait" },
	{ STATE_IO, "sync" },
	{ STATE_IO, "read" },
	{ STATE_IO, "write" },
	{ STATE_IO, "recv" },
	{ STATE_IO, "send" },
	{ STATE_IO, "poll" },
	{ STATE_IO, "select" },
	{ STATE_IO, "accept" },
	{ STATE_IO, "connect" },
	{ STATE_IO, "sk_wait" },
	{ STATE_IO, "unix_stream" },
	{ STATE_IO, "wait_woken" },
	{ STATE_IO, "wait_for_partner" },
	{ STATE_IO, "more_packets" },
	{ STATE_IO, "sys_open" },
	{ STATE_IO, "io_uring" },
};

const char *state_name(enum state state)
{
	static const char *const names[STATES] = { "running", "runnable", "unknown", "lock",
						   "gc",      "sleep",	  "wait",    "io",
						   "idle",    "other",	  "tracing" };
	return names[state];
}

static uint8_t match(const char *name, const struct pattern *patterns, size_t count, bool anywhere)
{
	for (size_t i = 0; name && i < count; i++) {
		if (anywhere ? strstr(name, patterns[i].text) != NULL :
			       text_starts(name, patterns[i].text))
			return patterns[i].role;
	}
	return ROLE_NONE;
}

static uint8_t find_role(const struct function *function)
{
	const char *name = function->name;

	/* The compiler makes this method, which waits for an async Main to end. */
	if (function->kind == MODULE_MANAGED && name && strstr(name, ".<Main>("))
		return STATE_IDLE;
	if (function->kind == MODULE_MANAGED)
		return match(name, managed_patterns, ARRAY_SIZE(managed_patterns), false);
	if (function->kind != MODULE_KERNEL)
		return match(name, native_patterns, ARRAY_SIZE(native_patterns), true);
	/* The kernel's own locks have "read" and "write" in their names too, as has "thread". */
	if (name &&
	    (strstr(name, "rwsem") || strstr(name, "down_") || strstr(name, "lock_mm") ||
	     strstr(name, "thread") || strstr(name, "synchronize") || strstr(name, "vma_start")))
		return ROLE_NONE;
	return match(name, kernel_patterns, ARRAY_SIZE(kernel_patterns), true);
}

static uint8_t flagged_role_of(struct frame_roles *roles, const struct function *function)
{
	uint8_t *role = vec_slot(&roles->roles, function->index);

	return *role = *role ?: find_role(function);
}

static uint8_t role_of(struct frame_roles *roles, const struct function *function)
{
	return flagged_role_of(roles, function) & ~PRIMITIVE;
}

/* Returns the innermost role among the kernel frames, or ROLE_UNSEEN if none of them has a name. */
static uint8_t kernel_role(struct frame_roles *roles, struct stack stack)
{
	uint8_t found = ROLE_UNSEEN;

	for (uint32_t i = 0; i < stack.depth && stack_function(stack, i)->kind == MODULE_KERNEL;
	     i++) {
		if (stack_function(stack, i)->name && (found == ROLE_UNSEEN || found == ROLE_NONE))
			found = role_of(roles, stack_function(stack, i));
	}
	return found;
}

/*
 * Sets the reason and the caller from the managed frames that implement the wait. The outermost of
 * them is what the program asked for: a lock that waits on an event is a lock, and a wait that
 * sleeps between spins is a wait.
 */
static void read_managed(struct frame_roles *roles, struct stack stack, struct stack_reason *r)
{
	uint8_t innermost = flagged_role_of(roles, stack_function(stack, r->innermost_managed));

	if (innermost & PRIMITIVE)
		r->primitive = innermost & ~PRIMITIVE;
	for (uint32_t i = r->innermost_managed;
	     i < stack.depth && stack_function(stack, i)->kind == MODULE_MANAGED; i++) {
		uint8_t role = role_of(roles, stack_function(stack, i));
		if (role == ROLE_TASK)
			role = r->reason == STATE_WAIT ? ROLE_TASK_WAIT : ROLE_NEUTRAL;
		r->caller = i;
		r->for_task |= role == ROLE_TASK_WAIT;
		if (role == ROLE_NONE)
			return;
		if (role != ROLE_NEUTRAL)
			r->reason = role == ROLE_TASK_WAIT ? STATE_WAIT : role;
		if (role == STATE_IDLE)
			return;
	}
}

static enum state read_native(struct frame_roles *roles, struct stack stack, uint32_t end)
{
	for (uint32_t i = 0; i < end; i++) {
		uint8_t role = stack_function(stack, i)->kind == MODULE_KERNEL ?
				       ROLE_NONE :
				       role_of(roles, stack_function(stack, i));
		/* A pool thread is parked only if nothing but the wait lies above its loop. */
		if (role != ROLE_NONE &&
		    (role != STATE_IDLE ||
		     (i && stack_function(stack, i - 1)->name &&
		      strstr(stack_function(stack, i - 1)->name, "LifoSemaphore"))))
			return role;
	}
	return STATE_OTHER;
}

/*
 * Returns the innermost native function outside the module (usually libc) of frame `top`, or NULL.
 * `top` is the first frame in user space, and `end` the first managed one.
 */
static const struct function *find_site(struct stack stack, uint32_t top, uint32_t end)
{
	for (uint32_t i = top + 1; i < end; i++) {
		const struct module *module = stack_function(stack, i)->module;
		if (module != stack_function(stack, top)->module && module->kind != MODULE_MARKER)
			return stack_function(stack, i);
	}
	return NULL;
}

/* Sets the path from the frames between the site and `end`, the first managed one. */
static void read_path(struct stack stack, uint32_t end, struct stack_reason *r)
{
	for (uint32_t i = 0; i < end; i++) {
		const struct function *function = stack_function(stack, i);
		if (!r->path_depth && function != r->site)
			continue;
		r->path = (r->path + function->index + 1) * 0x9e3779b97f4a7c15;
		r->path_depth++;
	}
}

struct stack_reason stack_reason_of(struct frame_roles *roles, struct stack stack,
				    const char *thread_name)
{
	uint8_t kernel = kernel_role(roles, stack);
	struct stack_reason r = { .reason = STATE_OTHER,
				  .primitive = STATE_OTHER,
				  .in_futex = kernel == ROLE_FUTEX || kernel == ROLE_UNSEEN };
	bool managed = false, in_runtime = false;
	uint32_t i = 0;

	for (; i < stack.depth && !(managed = stack_function(stack, i)->kind == MODULE_MANAGED);
	     i++) {
		in_runtime |= stack_function(stack, i)->kind == MODULE_RUNTIME;
		r.caller += stack_function(stack, i)->kind == MODULE_KERNEL && i + 1 < stack.depth;
	}
	r.site = find_site(stack, r.caller, i);
	read_path(stack, i, &r);
	if (managed) {
		r.innermost_managed = i;
		r.entry_is_stripped = i && !stack_function(stack, i - 1)->name;
		read_managed(roles, stack, &r);
	}
	/* The kernel blocked for a reason of its own, such as a page fault, not for the code's. */
	if (kernel == ROLE_NONE)
		return (struct stack_reason){ .reason = STATE_OTHER,
					      .primitive = STATE_OTHER,
					      .innermost_managed = r.innermost_managed,
					      .caller = r.caller };
	/* The runtime sleeps like this only on the GC's spin locks, and to suspend threads. */
	r.runtime_sleeps = kernel == STATE_SLEEP && managed && r.site &&
			   text_starts(r.site->module->name, "libcoreclr");
	if (r.runtime_sleeps)
		r.reason = STATE_GC;
	if (r.reason == STATE_OTHER) {
		r.reason = read_native(roles, stack, i);
		r.native_lock = r.reason == STATE_LOCK;
	}
	r.explicit = r.reason != STATE_OTHER;
	if (r.explicit)
		return r;
	bool whole = stack.depth && stack_function(stack, stack.depth - 1)->kind != MODULE_MARKER;
	bool is_runtime_thread = text_starts(thread_name, ".NET ") &&
				 !text_starts(thread_name, ".NET TP Worker") &&
				 !text_starts(thread_name, ".NET ThreadPool") &&
				 !text_starts(thread_name, ".NET Long");
	if (!managed && (is_runtime_thread || (in_runtime && whole)))
		r.reason = STATE_IDLE;
	else if (!r.in_futex)
		r.reason = kernel;
	else if (kernel == ROLE_FUTEX && !in_runtime && !managed)
		r.reason = STATE_WAIT;
	r.explicit = r.reason == STATE_IO;
	return r;
}

void frame_roles_deinit(struct frame_roles *roles)
{
	vec_free(&roles->roles);
}
