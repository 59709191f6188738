/*
 * closure_names.h - find out which class a type of the compiler's is in.
 *
 * In a snapshot, the runtime gives a nested type only its own name. A name such as
 * <>c__DisplayClass5_0 leads to no code, so the assembly's metadata has to complete it.
 */
#pragma once

#include "base/map.h"
#include "clr/heap_events.h"

/* Set `pid`, and zero the rest. */
struct closure_names {
	pid_t pid;
	struct map modules; /* by the runtime's id */
};

/* Takes the modules of a rundown, and ignores any other record. */
void closure_names_add_module(struct closure_names *names, const struct record *record);

/* Appends "Namespace.Outer+" if `type` needs that, and it can be found. */
void closure_names_put_outer(struct closure_names *names, const struct heap_entry *type,
			     struct buf *out);

void closure_names_deinit(struct closure_names *names);
