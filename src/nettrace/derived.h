/* derived.h - the events that the writer derives from the records, for other readers and for its
 * own. */
#pragma once

#include "nettrace/encoder.h"

enum derived_kind {
	DERIVED_PROCESS,
	DERIVED_PROCESS_EXIT,
	DERIVED_MAPPING,
	DERIVED_MAPPING_METADATA,
	DERIVED_SYMBOL,
	DERIVED_CPU,
	DERIVED_CSWITCH,
	DERIVED_THREAD_SAMPLE,
	DERIVED_MODULE,
	DERIVED_SAMPLE_PERIOD,
	DERIVED_FUNCTION,
	DERIVED_PDB,
	DERIVED_DOCUMENT,
	DERIVED_LOCATION,
	DERIVED_KINDS,
};

/* Set `encoder`, and zero the rest. */
struct derived {
	struct encoder *encoder;
	struct buf payload; /* of the next event */
	uint32_t metadata_ids[DERIVED_KINDS];
};

/* Writes an event with `payload`, which it empties, and with the time, thread and CPU of `at`. */
void derived_put(struct derived *out, enum derived_kind kind, const struct record *at,
		 uint32_t stack_id);
/* Appends a string of the Universal providers: a length of 16 bits, and UTF-8. */
void derived_put_string(struct buf *payload, const char *text);
