/* perf_input.h - turn the kernel's events into records, and unwind their stacks on arrival. */
#pragma once

#include "pipeline/reorder.h"

/* Handles a MESSAGE_KERNEL, and frees it. */
void perf_input_add(struct pipeline *p, struct message *message);
/* Handles a MESSAGE_IN_RING, and releases it. */
void perf_input_add_in_ring(struct pipeline *p, struct message *reference);
/* Starts fetching the memory that a message will need. It ignores other kinds of message. */
void perf_input_prefetch(struct pipeline *p, const struct message *message);
/* Adds the events of a MESSAGE_SCHEDULING, which stays the caller's. */
void perf_input_add_scheduling(struct pipeline *p, const struct message *message);
