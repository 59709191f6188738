/*
 * sorter.h - put the events of a NetTrace stream in time order.
 *
 * The runtime writes one thread's events after another's, and marks each event that no later one
 * precedes. So records wait here until such a mark has passed them.
 */
#pragma once

#include "trace/merge.h"
#include "trace/record.h"

/* Starts out zeroed. */
struct sorter {
	struct merge merge;
	size_t bytes;
	struct sorted_record *taken;
};

/* Adds a copy of the record, and of all that it points to. */
void sorter_add(struct sorter *sorter, const struct record *record);
/*
 * Returns the earliest record, which is valid until the next call, or NULL if none has a time of
 * at most `limit`. While over 96 MiB are waiting, `limit` is ignored.
 */
struct record *sorter_take(struct sorter *sorter, uint64_t limit);
void sorter_deinit(struct sorter *sorter);
