/* event_counter.h - count the events of an EventPipe stream as its bytes arrive, and estimate their
 * cost. */
#pragma once

#include "nettrace/reader.h"

/* A zeroed struct is ready for the start of a stream. It must not be moved. */
struct event_counter {
	struct nettrace_reader *reader;
	struct schemas schemas;
	uint64_t count;
	/* What those events have cost the process, and the part of that for their stacks. */
	uint64_t cost_ns, stack_ns;
	bool broken;
};

/* Returns how many more events, lost ones included, these bytes complete. */
uint64_t event_counter_feed(struct event_counter *counter, const void *bytes, size_t len);
/* Frees the counter, and makes it ready for another stream. */
void event_counter_reset(struct event_counter *counter);
