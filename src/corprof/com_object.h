/* com_object.h - what a profiler defines, so that com_object.c can offer it to the runtime. */
#pragma once

#include "corprof/interfaces.h"

extern const struct guid profiler_class;
/* Stores the callbacks that the profiler wants. All others do nothing. */
void fill_in_callbacks(any_function table[CALLBACK_METHODS]);
