/*
 * slow_call.h - the event that our profiler library writes when a method with probes was slow.
 *
 * Its fields are Method, DurationNs, SinceStartNs and Threw. The event comes a little after the
 * call's end, so SinceStartNs says how long before the event the call began.
 */
#pragma once

#include <string.h>

#include "trace/schema.h"

#define SLOW_CALL_PROVIDER "Dntrace-Probes"
#define SLOW_CALL_EVENT 1

static inline bool is_slow_call(const struct schema *schema)
{
	return schema->id == SLOW_CALL_EVENT && strcmp(schema->provider, SLOW_CALL_PROVIDER) == 0;
}
