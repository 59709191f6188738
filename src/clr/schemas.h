/*
 * schemas.h - names and fields for the runtime's native events, whose metadata has neither.
 *
 * The data is in tracepoints/, in a file PROVIDER.events for each provider.
 */
#pragma once

#include "trace/record.h"

#define CLR_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define CLR_RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"
#define CLR_PRIVATE_PROVIDER "Microsoft-Windows-DotNETRuntimePrivate"

#define SAMPLER_PROVIDER "Microsoft-DotNETCore-SampleProfiler"

/* The payload of the runtime's own samples: whether the thread was running managed code. */
enum sampler_type { SAMPLED_EXTERNAL = 1, SAMPLED_MANAGED };

/* The ids of the runtime's events that dntrace's code refers to. */
enum clr_event_id {
	CLR_GC_START = 1,
	CLR_GC_END = 2,
	CLR_GC_RESTART_END = 3,
	CLR_GC_HEAP_STATS = 4,
	CLR_GC_RESTART_BEGIN = 7,
	CLR_GC_SUSPEND_END = 8,
	CLR_GC_SUSPEND_BEGIN = 9,
	CLR_ALLOCATION_TICK = 10,
	CLR_HEAP_TYPES = 15,
	CLR_HEAP_ROOTS = 16,
	CLR_HEAP_DEPENDENT_HANDLES = 17,
	CLR_HEAP_NODES = 18,
	CLR_HEAP_EDGES = 19,
	CLR_SURVIVING_RANGES = 21,
	CLR_MOVED_RANGES = 22,
	CLR_GENERATION_RANGE = 23,
	CLR_GC_TRIGGERED = 35,
	CLR_HEAP_STATICS = 38,
	CLR_POOL_ADJUSTMENT = 55,
	CLR_EXCEPTION = 80,
	CLR_CONTENTION_START = 81,
	CLR_CONTENTION_STOP = 91,
	CLR_METHOD_LOAD = 143,
	CLR_METHOD_UNLOAD = 144,
	CLR_JIT_STARTED = 145,
	CLR_MODULE_LOAD = 152,
	CLR_ASSEMBLY_LOAD = 154,
	CLR_PRECOMPILED_METHOD = 159,
	CLR_IL_MAP = 190,
	CLR_GC_HEAP_HISTORY = 204,
	CLR_GC_GLOBAL_HISTORY = 205,
	CLR_WAIT_START = 301,
	CLR_WAIT_STOP = 302,
	CLR_ALLOCATION_SAMPLED = 303,
};

#define CLR_WAIT_KEYWORD 0x40000000000UL
#define CLR_EXCEPTION_KEYWORD 0x8000UL
/* A session with these makes the runtime do a full, blocking collection. */
#define CLR_COLLECT_KEYWORDS 0x800001UL
/* It selects the event of a throw too. */
#define CLR_MONITORING_KEYWORD 0x200000000UL

static inline bool is_runtime_sample(const struct schema *schema)
{
	return schema->is_clr && !schema->id;
}

/* Returns the id of a runtime event that clr_describe_schema() has described, else 0. */
static inline enum clr_event_id clr_event_of(const struct schema *schema)
{
	return schema->is_clr ? schema->id : 0;
}

/* Fills in the name and fields of a draft that has neither, if it is a known runtime event. */
void clr_describe_schema(struct schema_draft *draft);
/*
 * Gives a native event of a 32-bit process the layout that it has in a 64-bit one, as far as its
 * fields are described. The new payload is kept in `storage`.
 */
void clr_widen_pointers(struct record *record, struct buf *storage);
