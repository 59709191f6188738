/*
 * catalogue.h - names and fields for the runtime's native events, whose metadata has neither.
 *
 * The data is tracepoints/Microsoft-Windows-DotNETRuntime.events.
 */
#pragma once

#include "trace/schema.h"

#define CLR_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define CLR_RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"

/* The ids that code refers to. Rundown events have the same layouts under the ids noted. */
enum clr_event {
	CLR_METHOD_LOAD = 143,
	CLR_METHOD_UNLOAD = 144, /* in a rundown: a method that is loaded */
	CLR_MODULE_LOAD = 152,
	CLR_ASSEMBLY_LOAD = 154,
	CLR_RUNDOWN_MODULE = 154,
	CLR_RUNDOWN_ASSEMBLY = 156,
	CLR_PRECOMPILED_METHOD = 159,

};

/* Completes a draft that has no name and no fields, if we know its event. */
void catalogue_describe(struct schema_draft *draft);
