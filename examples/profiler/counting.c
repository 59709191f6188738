/*
 * Exact counts of calls, with enter and leave hooks.
 *
 * These are the hooks "WithInfo": the runtime saves the registers that hold arguments and results
 * around them, so they can be ordinary C. The faster kind has to be written in assembly.
 */
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "profiler.h"

/* Overloads and instantiations share one, as they share their name. */
struct counter {
	struct counter *next;
	struct name name;
	atomic_ulong entered, left;
};

static const char *pattern;
static struct counter *counters;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_wanted(const struct name *name)
{
	return fnmatch(pattern, name->text, 0) == 0;
}

bool counting_wants(function_id function)
{
	struct name name = function_name(function);

	return is_wanted(&name);
}

static struct counter *counter_for(struct name name)
{
	struct counter **at = &counters;

	pthread_mutex_lock(&lock);
	while (*at && strcmp((*at)->name.text, name.text) != 0)
		at = &(*at)->next;
	if (!*at && (*at = calloc(1, sizeof(**at))))
		(*at)->name = name;
	struct counter *counter = *at;
	pthread_mutex_unlock(&lock);
	return counter;
}

/* Called each time that a method is compiled. The hooks get the result in place of its id. */
static uintptr_t map_function(function_id function, void *context, int *wants_hooks)
{
	struct name name = function_name(function);
	struct counter *counter = is_wanted(&name) ? counter_for(name) : NULL;

	*wants_hooks = counter != NULL;
	return counter ? (uintptr_t)counter : function;
}

static void on_enter(struct counter *counter, uintptr_t call)
{
	atomic_fetch_add_explicit(&counter->entered, 1, memory_order_relaxed);
}

/* A method that an exception leaves does not pass here. */
static void on_leave(struct counter *counter, uintptr_t call)
{
	atomic_fetch_add_explicit(&counter->left, 1, memory_order_relaxed);
}

hresult counting_start(const char *wanted)
{
	pattern = wanted;
	hresult result = CALL(info, SetFunctionIDMapper2, map_function, NULL);
	return result < 0 ? result :
			    CALL(info, SetEnterLeaveFunctionHooks3WithInfo, on_enter, on_leave,
				 on_leave);
}

void counting_report(void)
{
	pthread_mutex_lock(&lock);
	for (struct counter *counter = counters; counter; counter = counter->next)
		report("calls %s: %lu entered, %lu returned", counter->name.text,
		       atomic_load(&counter->entered), atomic_load(&counter->left));
	pthread_mutex_unlock(&lock);
}
