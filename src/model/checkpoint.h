/*
 * checkpoint.h - write the model out as records, for a reader that joins the stream now.
 *
 * A new model that is given these records knows the live processes and threads, and the intervals
 * that are open. The recording's settings are written too. None of the records counts as an event.
 */
#pragma once

#include "model/model.h"

/* A zeroed struct is empty. */
struct checkpoint {
	VEC(struct record *) settings; /* copies of the records that describe the recording */
	size_t bytes;
	struct buf payload;
};

/* Keeps the record if it describes the recording. Call it for each record of the model's stream. */
void checkpoint_add(struct checkpoint *checkpoint, const struct model *model,
		    const struct record *record);
/* Writes a checkpoint to `sink`, all with this `time`. Adds the number of records to `*count`. */
struct error *checkpoint_write(struct checkpoint *checkpoint, const struct model *model,
			       uint64_t time, struct sink *sink, size_t *count);
void checkpoint_deinit(struct checkpoint *checkpoint);
