/*
 * reorder.h - the buffer in which records wait until they can leave in time order.
 *
 * Every input stage adds to it, and pipeline.c alone takes from it.
 */
#pragma once

#include "pipeline/state.h"

/* The unnamed stack of streamed events. A flood repeats a few stacks, so its records share them. */
struct shared_addresses {
	uint32_t users, len;
	uint64_t at[];
};

/* A record in the buffer. A NULL schema marks the stack of the thread's next switch-out. */
struct pending_record {
	struct merge_node node;
	struct record record;
	struct pipeline_process *process; /* NULL for a record about the whole recording */
	const char *user_events_provider; /* If set, the payload is still a tracepoint's. */
	bool from_runtime;
	uint8_t role;	       /* the `enum session_role` of a streamed event; else 0 */
	bool has_only_methods; /* Its `addresses` stand for whole methods. */
	bool completes_switch; /* It is an AlreadyWaiting with the stack that a switch-out lacked.
				*/

	/* If the stack is not named yet, one of `deferred` and `addresses` holds it. */
	struct deferred_stack *deferred;
	struct shared_addresses *addresses;
	uint64_t data[];
};

/* Adds a copy of the record, and of all that it points to. */
struct pending_record *reorder_add(struct pipeline *p, struct pipeline_process *process,
				   const struct record *record);
/* Gives a record that has no stack a copy of these addresses, which are named when it leaves. */
void reorder_set_addresses(struct pipeline *p, struct pending_record *pending,
			   struct address_list addresses);
void reorder_add_builtin(struct pipeline *p, enum builtin_event builtin, uint64_t time,
			 struct pipeline_process *process, uint32_t tid,
			 const union field_value *values);
/* Adds a Lost record. `process` is NULL if the lost records may have been those of any process. */
void reorder_add_loss(struct pipeline *p, struct pipeline_process *process, uint64_t time,
		      const char *source, uint64_t count);
/* Returns a copy of `stack`, which is unwound when its record leaves the buffer. */
struct deferred_stack *reorder_defer_stack(struct pipeline *p, struct pipeline_process *process,
					   const struct raw_stack *stack, uint64_t time);
/* Frees a deferred stack that no record owns. It may be NULL. */
void reorder_free_stack(struct pipeline *p, struct deferred_stack *deferred);

/*
 * Removes and returns the earliest record, or NULL if none has a time of at most `limit`. Free it
 * with reorder_free().
 */
struct pending_record *reorder_take(struct pipeline *p, uint64_t limit);
void reorder_free(struct pipeline *p, struct pending_record *pending);
