/*
 * checkpoint.h - what a reader who joins the record stream now would have to be told first: what is
 * being recorded, the processes and threads, and the waits that are open.
 */
#pragma once

#include "trace/record.h"

typedef VEC(struct record *) record_list;

/* Starts out zeroed. */
struct checkpoint {
	record_list settings;
	struct map processes;
	size_t pauses; /* GC pauses that are open */
	struct buf payload;
};

/* `at_start` says that the record is from the first moment of the recording. */
void checkpoint_add(struct checkpoint *checkpoint, const struct record *record, bool at_start);
/* Tells it all to `sink`, in facts that count as no event. Adds their number to `*count`. */
struct error *checkpoint_write(struct checkpoint *checkpoint, uint64_t time, struct sink *sink,
			       size_t *count);
void checkpoint_deinit(struct checkpoint *checkpoint);
