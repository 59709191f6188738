/*
 * profiler.h - a small ICorProfiler profiler. dntrace-attach-profiler(1) says how to run it.
 *
 * src/corprof/com_object.c makes it a COM object, profiler.c holds its life and its events,
 * counting.c and rejit.c one feature each, and names.c turns the runtime's ids into text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "corprof/com_object.h"

#define NAME_SIZE 512

struct name {
	char text[NAME_SIZE];
};

/* The runtime's ICorProfilerInfo10. */
extern struct object *info;

/* profiler.c */
/* Writes one line of the log. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* names.c; anything but ASCII comes out as "?" */
struct name module_name(module_id module);
struct name class_name(class_id class);
struct name method_name(module_id module, token method); /* Namespace.Outer+Inner.Method */
struct name function_name(function_id function);
/* The module's IMetaDataImport, which the caller releases; or NULL. */
struct object *open_metadata(module_id module);

/* counting.c */
hresult counting_start(const char *pattern);
bool counting_wants(function_id function);
void counting_report(void);

/* rejit.c; `method` is as method_name() gives it */
void rejit_in_module(module_id module, const char *method);
void rejit_in_loaded_modules(const char *method);
void fill_in_rejit_callbacks(any_function table[CALLBACK_METHODS]);
