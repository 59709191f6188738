/* The profiler's life, from its settings to its detach, and the events that it reports. */
#include "profiler.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EVENTS (MONITOR_MODULE_LOADS | MONITOR_JIT_COMPILATION | MONITOR_EXCEPTIONS)

const struct guid profiler_class = {
	0x6d6e7472, 0x6163, 0x4065, { 0x80, 0x78, 0x61, 0x6d, 0x70, 0x6c, 0x65, 0x21 }
};

struct object *info;

static struct {
	char text[4096]; /* the others point into it */
	const char *log, *count, *rejit;
	unsigned seconds;
} settings;
static int log_fd = STDERR_FILENO;
static bool is_attached, has_timer;
static pthread_t timer;

void report(const char *format, ...)
{
	char line[2 * NAME_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	/* In one write, as callbacks come on any thread. */
	dprintf(log_fd, "%s\n", line);
}

static void close_log(void)
{
	if (log_fd != STDERR_FILENO)
		close(log_fd);
	log_fd = STDERR_FILENO;
}

/* key=value;key=value */
static hresult read_settings(const char *data, size_t size)
{
	snprintf(settings.text, sizeof(settings.text), "%.*s", (int)size, data ?: "");
	settings.log = settings.count = settings.rejit = NULL;
	settings.seconds = 10;
	for (char *rest = settings.text, *value; (value = strsep(&rest, ";"));) {
		const char *key = strsep(&value, "=");
		if (value && strcmp(key, "log") == 0)
			settings.log = value;
		else if (value && strcmp(key, "seconds") == 0)
			settings.seconds = strtoul(value, NULL, 10);
		else if (value && strcmp(key, "rejit") == 0)
			settings.rejit = value;
		else if (value && strcmp(key, "count") == 0 && !is_attached)
			settings.count = value;
		else if (*key)
			return E_INVALIDARG;
	}
	int fd = settings.log ?
			 open(settings.log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) :
			 log_fd;
	if (fd < 0)
		return E_INVALIDARG;
	log_fd = fd;
	return S_OK;
}

static hresult start(struct object *runtime, const char *data, size_t size)
{
	hresult result = read_settings(data, size);

	if (result < 0) {
		report("The example profiler takes log=FILE, seconds=N, rejit=METHOD, and at "
		       "start-up count=PATTERN.");
		return result;
	}
	result = CALL(runtime, QueryInterface, &(struct guid)INFO_10, &info);
	uint32_t events = settings.count ? MONITOR_JIT_COMPILATION | MONITOR_ENTER_LEAVE |
						   ENABLE_FRAME_INFO | DISABLE_PRECOMPILED_CODE :
					   EVENTS;
	if (result >= 0)
		result = CALL(info, SetEventMask,
			      events | (settings.rejit ? ENABLE_REJIT | MONITOR_MODULE_LOADS : 0));
	if (result >= 0 && settings.count)
		result = counting_start(settings.count);
	if (result < 0)
		close_log();
	return result;
}

static hresult on_start_up(struct object *self, struct object *runtime)
{
	const char *data = getenv("DNTRACE_PROFILER_DATA") ?: "";

	is_attached = false;
	return start(runtime, data, strlen(data));
}

static hresult on_attach(struct object *self, struct object *runtime, const char *data,
			 uint32_t size)
{
	is_attached = true;
	return start(runtime, data, size);
}

static void *detach_later(void *unused)
{
	for (unsigned left = settings.seconds; left;)
		left = sleep(left);
	/* The runtime waits until no thread is inside a callback, and then unloads us. */
	hresult result = CALL(info, RequestProfilerDetach, 100);
	if (result < 0)
		report("the runtime refuses to detach: 0x%08X", result);
	return NULL;
}

static hresult on_attached(struct object *self)
{
	report("attached");
	/* Code that it has had compiled anew stays, and so the runtime would not let it go. */
	if (settings.rejit)
		rejit_in_loaded_modules(settings.rejit);
	else
		has_timer = pthread_create(&timer, NULL, detach_later, NULL) == 0;
	return S_OK;
}

/* Our code is unmapped right after this, so no thread of ours may be left. */
static hresult on_detached(struct object *self)
{
	if (has_timer)
		pthread_join(timer, NULL);
	has_timer = false;
	report("detached");
	close_log();
	return S_OK;
}

static hresult on_shutdown(struct object *self)
{
	counting_report();
	return S_OK;
}

static hresult on_module(struct object *self, module_id module, hresult status)
{
	if (status >= 0 && !settings.count)
		report("module %s", module_name(module).text);
	if (status >= 0 && settings.rejit)
		rejit_in_module(module, settings.rejit);
	return S_OK;
}

static hresult on_compiled(struct object *self, function_id function, hresult status, int may_block)
{
	if (status >= 0 && !settings.count)
		report("compiled %s", function_name(function).text);
	return S_OK;
}

/* An inlined call would pass no hook. */
static hresult on_inlining(struct object *self, function_id caller, function_id callee,
			   int *allowed)
{
	*allowed = !settings.count || !counting_wants(callee);
	return S_OK;
}

static hresult on_exception(struct object *self, object_id exception)
{
	class_id class = 0;

	CALL(info, GetClassFromObject, exception, &class);
	report("exception %s", class_name(class).text);
	return S_OK;
}

void fill_in_callbacks(any_function table[CALLBACK_METHODS])
{
	table[Initialize] = (any_function)on_start_up;
	table[InitializeForAttach] = (any_function)on_attach;
	table[ProfilerAttachComplete] = (any_function)on_attached;
	table[ProfilerDetachSucceeded] = (any_function)on_detached;
	table[Shutdown] = (any_function)on_shutdown;
	table[ModuleLoadFinished] = (any_function)on_module;
	table[JITCompilationFinished] = (any_function)on_compiled;
	table[JITInlining] = (any_function)on_inlining;
	table[ExceptionThrown] = (any_function)on_exception;
	fill_in_rejit_callbacks(table);
}
