/*
 * state_machines.h - find the body of an async method from the name of its state machine.
 *
 * The runtime's events for awaits give only the short name of the state machine's type, such as
 * <LoadAsync>d__4. Its method events give the whole name, and the address of the type's MoveNext.
 */
#pragma once

#include "clr/events.h"

/* A name that more types share stands for this many of them. */
#define MAX_NAMESAKES 32

/* A zeroed struct is empty. */
struct state_machines {
	struct map by_name;
	size_t bytes;
};

/* Adds the method if it is the MoveNext of a state machine. */
void state_machines_add(struct state_machines *table, const struct clr_method *method);
/*
 * Returns how many state machines have the UTF-16 `name`, and points `addresses` at an address
 * inside the MoveNext of each.
 */
size_t state_machines_find(const struct state_machines *table, struct cursor name,
			   const uint64_t **addresses);
void state_machines_deinit(struct state_machines *table);
