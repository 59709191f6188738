/* activities.h - pair an EventSource's Start and Stop events into activities. */
#pragma once

#include "trace/record.h"

#define MAX_OPEN_ACTIVITY_BYTES (64 * MIB)

struct activity_span {
	uint64_t start, end;
	uint32_t tid; /* of the Start event */
	char *name;
	char *fields; /* of the Start event, as text */
};

/* Starts out zeroed. */
struct activities {
	struct map open; /* from a key to the list of the Start events that have it */
	size_t bytes;
	uint64_t unpaired; /* Start and Stop events whose counterpart has not come */
	bool was_full;
};

/*
 * Returns true if `record` ends an activity, and stores that in `ret`. The caller frees its
 * strings. `process` is a number that tells the record's process from all others.
 */
bool activities_add(struct activities *table, uint32_t process, const struct record *record,
		    struct activity_span *ret);
void activities_deinit(struct activities *table);
