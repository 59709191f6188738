/* metadata.h - schemas in the encodings of NetTrace. Readers return false for malformed input. */
#pragma once

#include "base/cursor.h"
#include "trace/schema.h"

/* Reads a version 6 string: a varint length, then UTF-8 bytes. The caller frees the result. */
char *nettrace_read_string(struct cursor *c);
void nettrace_put_string(struct buf *out, const char *text);

/*
 * Reads version 4 or 5 metadata, starting at the provider's name. user_events records carry the
 * same bytes.
 */
bool metadata_read_v4(struct cursor *c, struct schema_draft *draft);
/* Reads version 6 metadata, starting at the provider's name. */
bool metadata_read_v6(struct cursor *c, struct schema_draft *draft);
/* Appends a whole version 6 row, giving the event the id `event_id`. */
void metadata_write_v6(struct buf *out, uint32_t metadata_id, const struct schema *schema,
		       uint32_t event_id);
